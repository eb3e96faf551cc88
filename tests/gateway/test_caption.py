import base64
import io
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from PIL import Image

from grouptalk import Captioner
from tests.support.wire import RawRequest, data_url, refusal

JSON = {"Content-Type": "application/json"}
CURL_DEFAULT = {"Content-Type": "application/x-www-form-urlencoded"}


def as_json(image: bytes) -> str:
    return json.dumps({"image": data_url(image)})


BODY_FORMS = {
    "field file": lambda image: {"files": {"file": image}},
    "wrong name and type": lambda image: {"files": {"image": ("猫 <b>.txt", image, "text/plain")}},
    "part without a file name": lambda image: {"files": {"image": (None, image)}},
    "data URL in a form": lambda image: {"files": {"image": (None, data_url(image))}},
    "raw": lambda image: {"content": image},
    "raw as curl labels it": lambda image: {"content": image, "headers": CURL_DEFAULT},
    "raw labelled JSON": lambda image: {"content": image, "headers": JSON},
    "raw labelled multipart": lambda image: {
        "content": image,
        "headers": {"Content-Type": "multipart/form-data"},
    },
    "raw in chunks": lambda image: {"content": iter([image[:999], image[999:]])},
    "base64": lambda image: {"json": {"image": base64.b64encode(image).decode()}},
    "base64 in lines": lambda image: {"json": {"image": base64.encodebytes(image).decode()}},
    "URL-safe base64": lambda image: {
        "json": {"image": base64.urlsafe_b64encode(image).decode().rstrip("=")}
    },
    "data URL": lambda image: {"json": {"image": data_url(image)}},
    "escaped data URL": lambda image: {"json": {"image": data_url(image).replace("+", "%2B")}},
    "JSON as curl labels it": lambda image: {"content": as_json(image), "headers": CURL_DEFAULT},
    "JSON with a BOM": lambda image: {"content": as_json(image).encode("utf-8-sig"), "headers": JSON},
    "blank options": lambda image: {"files": {"image": image}, "data": {"n": "", "model": ""}},
    "null options": lambda image: {"json": {"image": data_url(image), "prefix": None, "diverse": None}},
}


def test_the_answer_is_what_the_library_gives(plain_answer, photo):
    assert plain_answer == Captioner.load("fast").caption(photo).model_dump()
    assert plain_answer["image"] == {"width": 451, "height": 300}
    assert len(plain_answer["captions"]) == 1


@pytest.mark.parametrize("form", BODY_FORMS)
def test_every_body_form_gives_the_same_answer(server, photo, plain_answer, form):
    assert server.client.post("/caption", **BODY_FORMS[form](photo)).json() == plain_answer


def test_an_offer_of_http2_does_not_lose_the_body(server, photo, plain_answer):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    with RawRequest(server, "POST /caption", len(photo), offer) as request:
        assert request.send(photo).answer() == (200, plain_answer)


def test_options_mean_the_same_in_the_query_the_form_and_json(server, photo):
    options = {"n": 2, "prefix": "Café Zorblat shows", "exclude": "cat,dog", "beam_size": 2, "neutral": True}
    expected = Captioner.load("fast").caption(photo, **options).model_dump()
    post = server.client.post
    assert post("/caption", content=photo, params=options).json() == expected
    assert (
        post("/caption", files={"image": photo}, data=options | {"exclude": ["cat", "dog"]}).json()
        == expected
    )
    assert post("/caption", json={"image": data_url(photo), **options}).json() == expected
    assert expected["captions"][0]["text"].startswith("Café Zorblat shows")


def test_diverse_gives_different_captions_best_first(server, photo):
    captions = server.client.post("/caption?diverse=true", content=photo).json()["captions"]
    assert len({caption["text"] for caption in captions}) == len(captions) > 1
    assert captions == sorted(captions, key=lambda caption: -caption["confidence"])


@pytest.mark.parametrize(
    ("name", "value"),
    [("diverce", "true"), ("distinct", "true"), ("cls", ""), ("n", "0"), ("n", "two"), ("describer", "99")],
)
def test_a_wrong_option_is_named_wherever_it_is_sent(server, photo, name, value):
    for request in (
        {"content": photo, "params": {name: value}},
        {"files": {"image": photo}, "data": {name: value}},
        {"json": {"image": data_url(photo), name: value}},
    ):
        response = server.client.post("/caption", **request)
        assert refusal(response) == (422, "invalid_options")
        assert response.json()["error"]["param"] == name


@pytest.mark.parametrize(("name", "value"), [("detail", "long"), ("keywords", "true")])
def test_a_model_that_cannot_honour_an_option_names_one_that_can(server, photo, name, value):
    for path, field in (("/caption", "image"), ("/caption/batch", "images")):
        response = server.client.post(path, params={"model": "general", name: value}, files={field: photo})
        assert refusal(response) == (422, "invalid_options")
        error = response.json()["error"]
        assert error["param"] == name
        assert error["message"].startswith("general ")
        assert "Use the model accurate" in error["message"]


def test_an_option_given_twice_must_agree(server, photo):
    assert server.client.post(
        "/caption?diverse=true", json={"image": data_url(photo), "diverse": True}
    ).is_success
    response = server.client.post("/caption?n=1", files={"image": photo}, data={"n": "2"})
    assert refusal(response) == (422, "invalid_options")


FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\nabc'


@pytest.mark.parametrize(
    ("sent", "status", "code", "says"),
    [
        ({"content": b""}, 400, "unreadable_image", "empty"),
        ({"content": b"%PDF-1.7 ..."}, 415, "unsupported_format", "PDF"),
        ({"files": {"photo": b"\xff\xd8"}}, 422, "missing_image", "'photo'"),
        ({"files": {"image": (None, "photo.jpg")}}, 400, "unreadable_image", "image=@"),
        ({"files": [("image", b"a"), ("file", b"b")]}, 422, "invalid_options", "/caption/batch"),
        ({"json": {"image": "https://photos.invalid/a.jpg"}}, 422, "url_not_fetched", "never fetches"),
        ({"json": {"image": "été"}}, 400, "unreadable_image", "base64"),
        ({"json": {"image": 7}}, 422, "invalid_options", "base64"),
        ({"json": []}, 400, "invalid_json", "object"),
        ({"content": b'{"image": "abc'}, 400, "invalid_json", "not valid JSON"),
        ({"content": rb'{"image": "", "\ud800": 1}'}, 400, "invalid_json", "not valid JSON"),
        ({"content": '{"image": ""}'.encode("utf-16")}, 400, "invalid_json", "not UTF-8"),
        ({"content": '{"prefix": "běží"}'.encode("cp1250")}, 400, "invalid_json", "not UTF-8"),
        (
            {"files": {"image": b"a", "prefix": (None, "běží".encode("cp1250"))}},
            400,
            "invalid_body",
            "not UTF-8",
        ),
        ({"data": {"image": "abcd"}}, 400, "invalid_body", "curl -F"),
        ({"content": PART, "headers": FORM}, 400, "invalid_body", "cut short"),
        ({"content": b"--b\r\n\x00\x01\r\n", "headers": FORM}, 400, "invalid_body", "malformed"),
        (
            {"content": PART, "headers": {"Content-Type": "multipart/form-data"}},
            400,
            "invalid_body",
            "boundary",
        ),
        ({"content": b"\x1f\x8b", "headers": {"Content-Encoding": "gzip"}}, 400, "invalid_body", "Encoding"),
    ],
)
def test_a_bad_body_is_refused_with_its_cause(server, sent, status, code, says):
    response = server.client.post("/caption", **sent)
    assert refusal(response) == (status, code)
    assert says in response.json()["error"]["message"]


@pytest.mark.parametrize("model", ["nope", "fast:99", "../fast", "/etc", "fast:x", "\x00"])
def test_an_unknown_model_is_not_found(server, photo, model):
    response = server.client.post("/caption", content=photo, params={"model": model})
    assert refusal(response) == (404, "model_not_found")


def test_unknown_routes_and_methods_have_the_error_shape(server):
    assert refusal(server.client.get("/nope")) == (404, "not_found")
    assert refusal(server.client.get("/caption")) == (405, "method_not_allowed")


def test_a_busy_server_gives_the_same_answers_as_an_idle_one(server, photos):
    def caption(image):
        return server.client.post("/caption?diverse=true", content=image).raise_for_status().json()

    idle = [caption(image) for image in photos]
    with ThreadPoolExecutor(16) as clients:
        assert list(clients.map(caption, photos * 4)) == idle * 4


@pytest.mark.skipif(sys.platform != "linux", reason="counts the bytes written as Linux reports them")
def test_a_large_photo_is_written_nowhere(server):
    file = io.BytesIO()
    Image.frombytes("RGB", (1200, 1200), os.urandom(3 * 1200**2)).save(file, "BMP")
    process = psutil.Process(server.process.pid)
    before = process.io_counters().write_chars
    for route, field in (("/caption", "image"), ("/caption/batch", "images")):
        server.client.post(route, files={field: file.getvalue()}).raise_for_status()
    assert process.io_counters().write_chars - before < 100_000 < file.tell()
