import re
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.albums import save_dataset, save_photo
from tests.support.page import MARKUP, choose, give_admin_key, go_to, press
from tests.support.retraining import PATIENCE
from tests.support.server import running_server
from tests.support.shipped import FAST_VERSION

UPLOADS = re.compile(r"/datasets\?.*name=")


@pytest.fixture
def train(page):
    """The page, on its Train view."""
    go_to(page, "Train")
    give_admin_key(page)
    return page


def zip_of(folder):
    return shutil.make_archive(folder, "zip", folder)


def listed(server, kind):
    return [item for item in server.client.get(f"/{kind}").json()["items"] if not item.get("shipped")]


def finished_job(page, server):
    """The job that the page shows, once it leads with the verdict that the server gave."""
    verdict = page.get_by_role("heading", name="Verdict")
    expect(verdict.or_(page.locator("#job-status .failed"))).to_be_visible(timeout=PATIENCE * 1000)
    job = server.client.get(f"/jobs/{page.url.rpartition('/')[2]}").json()
    assert job["error"] is None
    expect(verdict).to_have_text(f"Verdict: {job['metrics']['verdict'].title()}")
    for text in [job["metrics"]["explanation"], *(warning["message"] for warning in job["warnings"])]:
        expect(page.locator(".verdict")).to_contain_text(text)
    return job


def test_a_job_starts_only_on_the_dataset_that_was_chosen_and_is_large_enough(train, tmp_path):
    page, start = train, train.get_by_role("button", name="Start training")
    choose(page, "Choose a folder", save_dataset(tmp_path / "enough"))
    expect(start).to_be_enabled()
    expect(start).to_have_accessible_description("On enough, 16 photos.")

    held = []
    page.route(UPLOADS, lambda route: held.append(route), times=1)
    with page.expect_request(UPLOADS):
        choose(page, "Choose a zip", zip_of(tmp_path / "enough"))
    expect(start).to_have_accessible_description("Wait for the upload to finish.")
    expect(start).to_be_disabled()
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(start).to_be_disabled()

    for number in range(5):
        save_photo(tmp_path / f"shop/{number}.jpg", number)
    rows = "".join(f"{number}.jpg,Item,A thing for sale.\n" for number in range(5))
    (tmp_path / "shop/items.csv").write_text(f"image,title,description\n{rows}")
    choose(page, "Choose a zip", zip_of(tmp_path / "shop"))
    expect(page.locator("#dataset-report")).to_contain_text("Pick one under “Caption column”.")
    page.get_by_label("Caption column").fill("description")
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio", name=re.compile("^shop 5 photos.*too small$"))).to_be_checked()
    expect(start).to_be_disabled()

    page.get_by_role("radio", name="enough 16 photos").check()
    expect(start).to_be_enabled()


def test_large_uploads_go_in_parts_that_make_one_dataset(train, tmp_path):
    page, parts = train, []

    def with_tiny_parts(route):
        source = route.fetch()
        route.fulfill(response=source, body=re.sub("(?<=PART_BYTES = )[^;]+", "1", source.text()))

    page.route("**/dataset-upload.js", with_tiny_parts)
    page.on("request", lambda sent: "/files" in sent.url and parts.append(sent))
    page.reload()
    choose(page, "Choose a folder", save_dataset(tmp_path / "large", images=2))
    expect(page.locator("#dataset-report")).to_contain_text("Photos2Captions2")
    assert len(parts) == 2

    go_to(page, "Caption")
    choose(page, "Choose photos", sorted((tmp_path / "large/images").iterdir()))
    for name in ("0.jpg", "1.jpg"):
        press(page.get_by_role("article", name=name), "Choose")
    press(page, "Send as a dataset")
    page.get_by_role("link", name="Train on it").click()
    expect(page.locator("#dataset-report")).to_contain_text(
        re.compile("^Corrected.*Photos2Captions2Problems0")
    )
    assert len(parts) == 4


def test_a_job_makes_the_next_version_which_is_compared_promoted_rolled_back_and_deleted(
    train, server, tmp_path, check_access
):
    page = train
    bundle = server.client.get(f"/models/fast/versions/{FAST_VERSION}/download").content
    server.client.post("/models/pets/versions", content=bundle).raise_for_status()
    choose(page, "Choose a zip", zip_of(save_dataset(tmp_path / "album")))
    expect(page.get_by_role("list", name="Problems")).to_contain_text("line 18The image '<b>lost</b>.jpg'")
    page.get_by_label("Name", exact=True).fill("pets")
    expect(page.get_by_label("Start from").locator(":checked")).to_have_text("Its live version (pets:1)")
    page.get_by_text("More options").click()
    page.get_by_label("Epochs").fill("20")  # enough for a curve
    check_access()
    press(page, "Start training")

    expect(page.locator("#job-facts")).to_contain_text("On album, from pets:1")
    job_address = page.url
    page.get_by_role("link", name="All jobs").click()
    row = page.get_by_role("list", name="Recent jobs").get_by_role("listitem").first
    expect(row).to_contain_text("running")
    expect(row).to_contain_text(re.compile("not live|failed"), timeout=PATIENCE * 1000)
    row.get_by_role("link").click()
    job = finished_job(page, server)
    expect(page.locator(".verdict")).to_contain_text("pets:2 is not live")
    sample = server.client.get(f"/jobs/{job['id']}/samples").json()[0]
    expect(page.locator(".samples li").first.locator("dd")).to_have_text(
        [sample[part][0] for part in ("before", "after", "references")]
    )
    expect(page.get_by_role("img", name="Loss: from")).to_be_visible()
    expect(page.locator(".chart .line:not([d*=L])")).to_have_count(0)  # no chart of one dot
    check_access()
    with page.expect_download() as report:
        press(page, "Download the report")
    assert "pets" in report.value.path().read_text()

    page.get_by_role("link", name="Compare side by side").click()
    expect(page.get_by_label("New model")).to_have_value("pets:2")
    photo = tmp_path / "album/images/1.jpg"
    prefix = urlencode({"prefix": MARKUP})  # the page has no such option; it makes the server write markup
    page.route(re.compile(r"/caption\?"), lambda route: route.continue_(url=f"{route.request.url}&{prefix}"))
    choose(page, "Choose photos to compare on", photo)
    answers = [
        server.client.post(f"/caption?diverse=true&model=pets:{n}&{prefix}", content=photo.read_bytes())
        for n in (1, 2)
    ]
    expect(page.locator(".comparison li p")).to_have_text(
        [caption["text"] for answer in answers for caption in answer.json()["captions"]]
    )
    expect(page.locator(".comparison li p").first).to_contain_text(MARKUP)
    check_access()
    press(page, "Make pets:2 live")
    expect(page.get_by_role("button", name="Roll back to pets:1")).to_be_visible()
    assert server.client.get("/models/pets").json()["live"] == 2
    compare_address = page.url

    go_to(page, "Models")
    pets = page.get_by_role("article", name="pets")
    pets.get_by_role("button", name="Roll back to pets:1").click()
    press(page, "Delete pets:2")
    expect(pets.get_by_text(re.compile(r"^Version \d"))).to_have_text(["Version 1"])
    model = server.client.get("/models/pets").json()
    assert (model["live"], len(model["versions"])) == (1, 1)

    page.goto(job_address)
    expect(page.locator(".verdict")).to_contain_text("pets:2 has been deleted")
    expect(page.locator(".verdict :is(a, button)")).to_have_count(0)
    page.goto(compare_address)
    expect(page.get_by_role("alert")).to_contain_text("no model pets:2")
    expect(page.get_by_label("New model")).to_be_hidden()


def test_a_worse_version_goes_live_only_after_a_question(train, server):
    page = train
    bundle = server.client.get(f"/models/fast/versions/{FAST_VERSION}/download").content
    for _ in range(2):
        server.client.post("/models/risky/versions", content=bundle).raise_for_status()
    model = server.client.get("/models/risky").json()
    model["versions"][1] |= {"verdict": "worse", "explanation": "It forgot."}
    page.route(re.compile("/models$"), lambda route: route.fulfill(json={"items": [model], "next": None}))
    go_to(page, "Models")
    expect(page.get_by_role("article", name="risky")).to_contain_text(re.compile("2worse.*It forgot."))
    with page.expect_event("dialog") as question:
        press(page, "Make risky:2 live")
    assert "worse" in question.value.message
    expect(page.get_by_role("button", name="Roll back to risky:1")).to_be_visible()


def test_names_are_taught_from_folders_moved_to_a_second_server_and_all_is_deleted(
    train, browser, server, tmp_path, check_access
):
    page, cat, cup = train, "Zoë", "Old Faithful"
    for view in range(5):  # past the 100 bytes that a plain tar has for a path
        save_photo(tmp_path / "home" / cat / f"{'猫' * 40}{view}.jpg", 4 * view)
        save_photo(tmp_path / "home" / cup / f"{view}.jpg", 4 * view + 1)
    page.get_by_role("radio", name="Names").check()
    choose(page, "Choose a folder", tmp_path / "home")
    names = page.get_by_role("list", name="Names").get_by_role("listitem")
    expect(names).to_have_text([f"{cup} 5 photos", f"{cat} 5 photos"])
    expect(page.locator("#dataset-list label:has(:checked) img")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("family")
    page.get_by_label("Start from").select_option("general")
    check_access()
    press(page, "Start training")

    job = finished_job(page, server)
    expect(page.locator(".verdict")).to_contain_text("family:1 is live")
    expect(page.locator(".samples .after").filter(has_text=cat).first).to_be_visible()
    right = job["metrics"]["after"]["right_name"]
    expect(page.get_by_role("row", name="Right name").get_by_role("cell").last).to_have_text(f"{right:.0f}%")
    page.get_by_role("link", name="Caption with it").click()
    unseen = save_photo(tmp_path / "unseen.jpg", 4 * 6)
    choose(page, "Choose photos", unseen)
    expect(page.get_by_role("textbox", name="caption of").first).to_have_value(re.compile(cat))
    page.go_back()
    press(page, "Delete the job")
    expect(page.get_by_role("heading", name="Train on")).to_be_visible()

    go_to(page, "Models")
    expect(page.get_by_role("article", name="family")).to_contain_text(job["metrics"]["explanation"])
    truth = server.client.get("/models/general").json()["truth"]
    expect(page.get_by_role("article", name="general")).to_contain_text(
        f"Usable{truth['usable']:.0%}False{truth['false']:.0%}"
    )
    check_access()
    with page.expect_download() as download:
        press(page, "Download family:1")
    download.value.save_as(archive := tmp_path / download.value.suggested_filename)

    with (
        running_server(ready=False, default_model="fast", admin_key="another-key") as second,
        browser.new_page() as other,
    ):
        other.goto(f"{second.url}/#key=another-key")
        expect(other.get_by_role("button", name="Forget the key")).to_be_visible()
        go_to(other, "Models")
        choose(other, "Import a model", archive)
        other.get_by_role("button", name="Import", exact=True).click()
        expect(other.locator("#import-result")).to_have_text("family:1 is imported, and live.")
        moved = second.client.post("/caption?model=family", content=unseen.read_bytes()).json()
        assert cat in moved["captions"][0]["text"]
        other.once("dialog", lambda question: question.accept())
        press(other, "Delete the model family")
        expect(other.get_by_text("no model of your own")).to_be_visible()
        expect(other.locator("#import-result")).to_be_empty()
        assert listed(second, "models") == []

    for model in listed(server, "models"):
        press(page, f"Delete the model {model['name']}")
        expect(page.get_by_role("article", name=model["name"])).to_have_count(0)
    go_to(page, "Train")
    for left in reversed(range(len(listed(server, "jobs")))):
        expect(page.locator("#job-rows li")).to_have_count(left + 1)
        page.get_by_role("button", name="Delete the job").first.click()
        expect(page.locator("#job-rows li")).to_have_count(left)
    for left in reversed(range(len(listed(server, "datasets")))):
        page.locator("#dataset-list input").first.check()
        press(page, "Delete the dataset")
        expect(page.locator("#dataset-list input")).to_have_count(left)
    assert [listed(server, kind) for kind in ("models", "jobs", "datasets")] == [[], [], []]
    stored = [path for folder in ("datasets", "models") for path in (server.home / folder).rglob("*")]
    assert [path for path in stored if path.is_file()] == []
