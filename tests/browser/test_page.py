import re
import shutil
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.albums import save_dataset, save_photo
from tests.support.server import serving_on_a_terminal
from tests.support.shipped import FAST_VERSION

MARKUP = "<img src=x onerror=alert(1)>"


def texts(result):
    return [caption["text"] for caption in result["captions"]]


def choose(page, label, files):
    page.get_by_label(label).locator("visible=true").set_input_files(files)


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
