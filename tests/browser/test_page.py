import base64
import json
import re
import shutil
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.albums import save_chart, save_dataset, save_photo
from tests.support.server import serving_on_a_terminal
from tests.support.shipped import FAST_VERSION

MARKUP = "<img src=x onerror=alert(1)>"

SEND_FILE = """([kind, base64]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], `${kind}.jpg`));
  const Event = kind === "paste" ? ClipboardEvent : DragEvent;
  document.dispatchEvent(new Event(kind, { clipboardData: data, dataTransfer: data }));
}"""


def texts(result):
    return [caption["text"] for caption in result["captions"]]


def shown(page, name):
    """The captions of a photo, once they have arrived."""
    card = page.get_by_role("article", name=name)
    expect(card).not_to_have_attribute("aria-busy", "true")
    return [field.input_value() for field in card.get_by_role("textbox").all()]


def choose(page, label, files):
    page.get_by_label(label).locator("visible=true").set_input_files(files)


def test_a_photo_is_captioned_and_copied_by_keyboard(page, server, tmp_path, check_access):
    photo = save_photo(tmp_path / "cat.jpg")
    expected = server.client.post("/caption?diverse=true", content=photo.read_bytes()).json()
    check_access()
    with page.expect_file_chooser() as chooser:
        for _ in range(5):  # past the name and the three views
            page.keyboard.press("Tab")
        page.keyboard.press("Space")
    chooser.value.set_files(photo)

    assert shown(page, "cat.jpg") == texts(expected)
    percent = int(expected["captions"][0]["confidence"] * 100 + 0.5)
    expect(page.get_by_role("listitem").first).to_contain_text(f"{percent}% confidence")
    page.get_by_role("textbox").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Copied", exact=True)).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == texts(expected)[0]
    check_access()


def test_dropped_and_pasted_photos_are_told_apart_and_a_bad_file_is_named(page, server, tmp_path):
    photos = {
        kind: save_photo(tmp_path / f"{kind}.jpg", number).read_bytes()
        for kind, number in [("drop", 0), ("paste", 4)]
    }
    for kind, photo in photos.items():
        page.evaluate(SEND_FILE, [kind, base64.b64encode(photo).decode()])
    choose(page, "Choose photos", {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"%PDF-1.7"})
    expect(page.get_by_role("article", name="notes.jpg")).to_contain_text("PDF")

    with page.expect_request(re.compile("distinct=true")):
        page.get_by_role("switch", name="Tell the photos apart").check()
    files = [("images", photo) for photo in photos.values()]
    expected = server.client.post("/caption/batch?diverse=true&distinct=true", files=files).json()["results"]
    assert [shown(page, f"{kind}.jpg") for kind in photos] == [texts(result) for result in expected]


def test_markup_stays_text_and_corrections_become_a_dataset(page, server, tmp_path, give_key, check_access):
    photos = [save_photo(tmp_path / f"{MARKUP}.jpg"), save_photo(tmp_path / "cup.png", 1)]
    choose(page, "Choose photos", [*photos, save_chart(tmp_path / "chart.png")])
    card = page.get_by_role("article", name=MARKUP)
    card.get_by_role("textbox").first.fill(f"Zoë's {MARKUP} cat.")
    page.get_by_role("switch", name="Gender-neutral words").check()
    assert f"Zoë's {MARKUP} cat." in shown(page, MARKUP)
    cup = shown(page, "cup.png")
    assert shown(page, "chart.png")  # flagged, and so not sent
    expect(card.locator("figcaption bdi")).to_have_text(f"{MARKUP}.jpg")
    expect(page.locator("img[src=x]")).to_have_count(0)

    page.get_by_role("button", name="Send as a dataset").click()
    expect(page.get_by_role("dialog")).to_contain_text("admin key")
    check_access()
    give_key("a wrong key")
    expect(page.get_by_role("dialog")).to_contain_text("wrong")
    give_key()

    expect(page.locator("#dataset-report")).to_contain_text("Photos2Captions2Problems0ready")
    [metadata] = (server.home / "datasets" / page.url.rpartition("/")[2]).glob("*/metadata.jsonl")
    assert [json.loads(line)["text"] for line in metadata.read_text().splitlines()] == [
        [f"Zoë's {MARKUP} cat."],
        cup[:1],
    ]


def test_the_link_on_the_terminal_opens_retraining_and_leaves_no_key_in_the_address(browser, tmp_path):
    with serving_on_a_terminal(tmp_path) as link, browser.new_page() as page:
        key, asked = (tmp_path / "admin-key").read_text().strip(), []
        page.on("request", lambda sent: asked.append(sent.url))
        page.goto(link)
        expect(page.get_by_role("button", name="Forget the key")).to_be_visible()
        assert page.url == link.replace(f"#key={key}", "#/")
        with page.expect_response(re.compile("/(jobs|datasets)")) as answer:
            page.get_by_role("link", name="Train").click()
        assert answer.value.status == 200
        assert [url for url in asked if key in url.partition("#")[0]] == []


def test_an_unclear_caption_column_is_chosen_without_a_new_upload(page, tmp_path, give_key):
    save_photo(tmp_path / "shop/cup.jpg", 1)
    (tmp_path / "shop/items.csv").write_text("image,title,description\ncup.jpg,Cup,A red cup.\n")
    page.get_by_role("link", name="Train").click()
    give_key()
    choose(page, "Choose a zip", shutil.make_archive(tmp_path / "shop", "zip", tmp_path / "shop"))
    page.get_by_label("Caption column").fill("description")
    page.keyboard.press("Enter")
    expect(page.locator("#dataset-report")).to_contain_text("Photos1Captions1Problems0ready")


def test_an_upload_becomes_a_promoted_model_that_can_be_rolled_back(
    page, server, tmp_path, give_key, check_access
):
    bundle = server.client.get(f"/models/fast/versions/{FAST_VERSION}/download").content
    server.client.post("/models/pets/versions", content=bundle).raise_for_status()
    page.get_by_role("link", name="Train").click()
    give_key()
    choose(
        page, "Choose a zip", shutil.make_archive(tmp_path / "pets", "zip", save_dataset(tmp_path / "pets"))
    )
    expect(page.get_by_role("list", name="Problems")).to_contain_text("line 18The image '<b>lost</b>.jpg'")
    page.get_by_label("Name", exact=True).fill("pets")
    page.get_by_text("More options").click()
    page.get_by_label("Epochs").fill("1")
    check_access()
    page.get_by_role("button", name="Start training").click()

    expect(page.locator("#job-status")).to_contain_text("running")
    expect(page.locator("#job-status")).to_have_text(re.compile("succeeded|failed"), timeout=900_000)
    expect(page.get_by_role("heading", name="pets:2 is ready")).to_be_visible(timeout=5000)
    expect(page.get_by_role("img", name="Loss: from")).to_be_visible()
    check_access()
    with page.expect_download() as report:
        page.get_by_role("button", name="Download the report").click()
    assert "pets" in report.value.path().read_text()

    page.get_by_role("link", name="Compare side by side").click()
    expect(page.get_by_label("New model")).to_have_value("pets:2")
    photo = tmp_path / "pets/images/1.jpg"
    prefix = urlencode({"prefix": MARKUP})  # the page has no such option; it makes the server write markup
    page.route(re.compile(r"/caption\?"), lambda route: route.continue_(url=f"{route.request.url}&{prefix}"))
    choose(page, "Choose photos to compare on", photo)
    answers = [
        server.client.post(f"/caption?diverse=true&model=pets:{n}&{prefix}", content=photo.read_bytes())
        for n in (1, 2)
    ]
    expect(page.locator(".comparison li p")).to_have_text(
        [text for answer in answers for text in texts(answer.json())]
    )
    expect(page.locator(".comparison li p").first).to_contain_text(MARKUP)
    check_access()
    page.get_by_role("button", name="Promote pets:2").click()
    expect(page.get_by_role("button", name="Roll back to pets:1")).to_be_visible()
    assert server.client.get("/models/pets").json()["live"] == 2

    page.get_by_role("link", name="Models", exact=True).click()
    pets = page.get_by_role("article", name="pets")
    pets.get_by_role("button", name="Roll back to pets:1").click()
    expect(page.get_by_role("button", name="Delete pets:2")).to_be_visible()
    check_access()
    page.get_by_role("button", name="Delete pets:2").click()
    expect(pets.get_by_text(re.compile(r"^Version \d"))).to_have_text(["Version 1"])
    model = server.client.get("/models/pets").json()
    assert (model["live"], len(model["versions"])) == (1, 1)
