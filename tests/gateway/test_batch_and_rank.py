import pytest
from PIL import ExifTags, Image
from skimage import data

from grouptalk import Captioner
from tests.support.odd_images import cat, saved
from tests.support.wire import data_url, refusal


def test_a_batch_keeps_its_order_and_a_bad_image_fails_alone(server, photos):
    sent = [("猫.jpg", photos[0]), ("page.jpg", b"<html>404</html>"), ("a.jpg", photos[1]), ("a.jpg", b"")]
    response = server.client.post("/caption/batch?n=2", files=[("images", file) for file in sent])
    results = response.raise_for_status().json()["results"]
    assert [(entry.pop("index"), entry.pop("name")) for entry in results] == [
        (index, name) for index, (name, _) in enumerate(sent)
    ]
    assert results == [server.client.post("/caption?n=2", content=image).json() for _, image in sent]


def test_a_batch_can_be_json(server, photo, plain_answer):
    good, bad = server.client.post("/caption/batch", json={"images": [data_url(photo), "?"]}).json()[
        "results"
    ]
    assert good == {"index": 0, "name": None, **plain_answer}
    assert bad["error"]["code"] == "unreadable_image"


def test_distinct_captions_are_the_librarys(server, photos):
    sent = [photos[0], b"no image", *photos[1:]]
    response = server.client.post(
        "/caption/batch", files=[("images", image) for image in sent], data={"distinct": "true"}
    )
    results = response.raise_for_status().json()["results"]
    assert "error" in results.pop(1)
    expected = Captioner.load("fast").caption_batch(photos, distinct=True)
    assert [entry["captions"] for entry in results] == [
        result.model_dump()["captions"] for result in expected
    ]


def test_distinct_copes_with_no_good_image(server):
    response = server.client.post("/caption/batch?distinct=true", files={"images": b"no image"})
    assert "error" in response.raise_for_status().json()["results"][0]


@pytest.mark.parametrize("distinct", [False, True])
def test_a_wrong_option_fails_the_whole_batch(server, photo, distinct):
    options = {"describer": 99, "distinct": distinct}
    response = server.client.post("/caption/batch", files={"images": photo}, data=options)
    assert refusal(response) == (422, "invalid_options")


def test_rank_scores_each_text_in_order(server, photo):
    texts = ["A cat, close up.", "A red bus on a street.", "", "NA", "Un café <b>☕</b>"]
    expected = {"scores": Captioner.load("fast").rank(photo, texts)}
    assert server.client.post("/rank", files={"image": photo}, data={"texts": texts}).json() == expected
    assert server.client.post("/rank", json={"image": data_url(photo), "texts": texts}).json() == expected
    assert len(set(expected["scores"])) > 1


def test_rank_is_on_the_scale_of_confidence(server, photo, plain_answer):
    [caption] = plain_answer["captions"]
    response = server.client.post("/rank", files={"image": photo}, data={"texts": caption["text"]})
    assert response.json()["scores"] == [pytest.approx(caption["confidence"], abs=0.01)]


def test_rank_needs_texts(server, photo):
    response = server.client.post("/rank", files={"image": photo})
    assert refusal(response) == (422, "invalid_options")
    assert response.json()["error"]["param"] == "texts"


@pytest.mark.parametrize("distinct", [False, True])
def test_a_region_is_described_in_each_picture_that_holds_it(server, distinct):
    pair = Image.new("RGB", (1100, 400), "white")
    pair.paste(Image.fromarray(data.chelsea()), (10, 90))
    pair.paste(Image.fromarray(data.coffee()), (500, 0))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    sent = [saved(pair, "PNG"), saved(pair.rotate(90, expand=True), exif=turned), saved(cat())]

    for region, subject, other in (("10,90,451,300", "cat", "coffee"), ("500,0,600,400", "coffee", "cat")):
        *described, outside = server.client.post(
            "/caption/batch",
            files=[("images", image) for image in sent],
            data={"region": region, "distinct": distinct},
        ).json()["results"]

        for entry in described:
            assert subject in entry["captions"][0]["text"]
            assert other not in entry["captions"][0]["text"]
            assert entry["image"] == {"width": 1100, "height": 400}
        assert (outside["error"]["code"], outside["error"]["param"]) == ("invalid_options", "region")


def test_a_region_may_be_a_list_in_json_and_in_python(server, photo, plain_answer):
    answer = server.client.post("/caption", json={"image": data_url(photo), "region": [0, 200, 100, 100]})
    expected = Captioner.load("fast").caption(photo, region=(0, 200, 100, 100))
    assert answer.json() == expected.model_dump() != plain_answer
