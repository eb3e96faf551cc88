import base64
import csv
import json
import re
import zipfile
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from grouptalk.datasets import read_dataset
from grouptalk.images import IMAGE_SUFFIXES
from tests.support.albums import save_chart, save_photo
from tests.support.odd_images import cat, saved
from tests.support.page import MARKUP, choose, enter_key, give_admin_key, press
from tests.support.server import running_server

CAPTION = re.compile(r"/caption\?")

PASTE = """(base64) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], "image.png"));
  document.dispatchEvent(new ClipboardEvent("paste", { clipboardData: data }));
}"""


def add(page, files):
    page.get_by_label("Choose photos", exact=True).set_input_files(files)


def drop(page, path):
    """As the desktop does it, which a script's own events cannot for a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 400, "y": 300, "data": data})


def card(page, name):
    return page.get_by_role("article", name=name, exact=True)


def fields(page, name):
    return card(page, name).get_by_role("textbox", name="caption of")


def shown(page, name):
    """The captions of a photo, once they have arrived."""
    expect(fields(page, name).first).to_be_visible()
    expect(card(page, name)).not_to_have_attribute("aria-busy", "true")
    return fields(page, name).evaluate_all("fields => fields.map(field => field.value)")


def answer(server, photo, **options):
    response = server.client.post("/caption", params={"diverse": True, **options}, content=photo.read_bytes())
    return [caption["text"] for caption in response.json()["captions"]]


def switch(page, name):
    return page.get_by_role("switch", name=name)


def download(page, format):
    page.get_by_label("Format").select_option(label=format)
    with page.expect_download() as started:
        press(page, "Download")
    return started.value.path()


def downloaded(page):
    return {row["file_name"]: row for row in json.loads(download(page, "JSON").read_text())}


def sidecars(page, format="Captions as .txt"):
    with zipfile.ZipFile(download(page, format)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def hold(page, pattern):
    """Requests wait in the returned list until the test lets them go on."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def wait_until(page, condition):
    for _ in range(2400):
        if condition():
            return
        page.wait_for_timeout(50)
    raise TimeoutError


def test_a_photo_is_captioned_and_copied_by_keyboard(page, server, tmp_path, check_access):
    photo = save_photo(tmp_path / "cat.jpg")
    expected = server.client.post("/caption?diverse=true", content=photo.read_bytes()).json()["captions"]
    check_access()
    with page.expect_file_chooser() as chooser:
        for _ in range(5):  # past the name and the three views
            page.keyboard.press("Tab")
        page.keyboard.press("Space")
    chooser.value.set_files(photo)

    assert shown(page, "cat.jpg") == [caption["text"] for caption in expected]
    percent = int(expected[0]["confidence"] * 100 + 0.5)
    expect(page.get_by_role("listitem").first).to_contain_text(f"{percent}% confidence")
    fields(page, "cat.jpg").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Copied", exact=True)).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == expected[0]["text"]


def test_a_dropped_folder_of_thirty_photos_is_corrected_and_downloaded(page, server, tmp_path):
    trip = tmp_path / "photos/trip"
    names = [*(f"{number}.jpg" for number in range(25)), "1.png", "día 2/Zoë.jpg"]
    for number, name in enumerate([*names, ".hidden.jpg", "@eaDir/thumb.jpg"]):
        save_photo(trip / name, number)
    (trip / "phone.HEIC").write_bytes(saved(cat(), "HEIF"))
    (trip / "broken.jpg").write_bytes((trip / "0.jpg").read_bytes()[:300])
    save_chart(trip / "chart.png")
    (trip / "film.mp4").write_bytes(b"....ftypisom")
    drop(page, trip)

    expect(page.locator("#caption-status")).to_have_text("30 photos · 1 failed")
    expect(page.get_by_text("Left out 2 files")).to_be_visible()
    expect(page.get_by_role("list", name="1 photo failed")).to_contain_text(re.compile("damaged.*broken.jpg"))
    expect(card(page, "trip/phone.HEIC").locator("img")).to_have_js_property("naturalWidth", cat().width)
    corrected, options = 'Zoë says "hi", twice.', shown(page, "trip/2.jpg")
    fields(page, "trip/phone.HEIC").nth(1).fill(corrected)
    card(page, "trip/2.jpg").get_by_role("button", name="Choose").nth(2).click()
    fields(page, "trip/3.jpg").first.fill("")

    expected = {f"trip/{name}": answer(server, trip / name)[0] for name in names}
    expected |= {"trip/phone.HEIC": corrected, "trip/2.jpg": options[2]}
    expected["trip/3.jpg"] = answer(server, trip / "3.jpg")[1]
    rows = downloaded(page)
    assert {name: row["caption"] for name, row in rows.items() if not row["error"]} == expected
    statuses = [rows[f"trip/{name}"]["status"] for name in ("phone.HEIC", "2.jpg", "4.jpg", "chart.png")]
    assert statuses == ["corrected", "chosen", "top", "failed"]
    assert "damaged" in rows["trip/broken.jpg"]["error"]
    with download(page, "CSV").open(encoding="utf-8-sig", newline="") as file:
        table = [(row["file_name"], row["caption"], row["error"]) for row in csv.DictReader(file)]
    assert table == [(name, row["caption"] or "", row["error"] or "") for name, row in rows.items()]

    with zipfile.ZipFile(download(page, "Captions as .txt")) as archive:
        archive.extractall(trip.parent)
    assert (trip / "día 2/Zoë.txt").read_text() == expected["trip/día 2/Zoë.jpg"]
    failures = (trip.parent / "grouptalk-failures.log").read_text().splitlines()
    assert [line.partition(":")[0] for line in failures] == ["trip/broken.jpg", "trip/chart.png"]
    examples = read_dataset(trip.parent).examples
    assert {example.image: example.captions[0] for example in examples} == expected

    choose(page, "Choose a folder", trip)
    expect(page.get_by_text("29 photos were here already")).to_be_visible()
    expect(page.locator("#caption-status")).to_have_text("30 photos · 2 chosen · 1 failed")


def test_a_folder_gives_every_kind_of_picture_that_the_server_reads(page):
    script = """async (endings) => {
      const { hasPictureEnding } = await import(new URL("web/photo-files.js", location));
      return endings.filter((ending) => !hasPictureEnding(`a${ending}`));
    }"""
    assert page.evaluate(script, [*IMAGE_SUFFIXES, ".txt"]) == [".txt"]


def test_names_and_captions_stay_text_on_the_page_and_in_downloads(page, tmp_path):
    names = ["=1+1.jpg", f"{MARKUP}.jpg", "..\\..\\up.jpg", "a.jpg", "a.dng"]
    add(page, [save_photo(tmp_path / name, number, "JPEG") for number, name in enumerate(names)])
    texts = ['=HYPERLINK("x")', MARKUP, "@home", "-1 degree", "A raw file."]
    for name, text in zip(names, texts, strict=True):
        fields(page, name).first.fill(text)
    expect(page.locator("figcaption bdi")).to_have_text(names)
    expect(page.locator("img[src=x]")).to_have_count(0)

    with download(page, "CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["file_name"], row["caption"]) for row in csv.DictReader(file)]
    guarded = ['\'=HYPERLINK("x")', MARKUP, "'@home", "'-1 degree", "A raw file."]
    assert rows == list(zip(["./=1+1.jpg", *names[1:]], guarded, strict=True))
    files = ["=1+1.txt", f"{MARKUP}.txt", ".._.._up.txt", "a.txt", "a.dng.txt"]
    assert sidecars(page) == dict(zip(files, texts, strict=True))


def test_a_reload_and_a_network_cut_lose_nothing(page, server, tmp_path, check_access):
    man, cup = save_photo(tmp_path / "man.jpg", 2), save_photo(tmp_path / "cup.jpg", 1)
    add(page, man)
    fields(page, "man.jpg").nth(2).fill("Eileen in her flight suit.")
    first = answer(server, man)
    before = ["Eileen in her flight suit.", *first[:2], *first[3:]]
    page.reload()
    assert shown(page, "man.jpg") == before

    page.context.set_offline(True)
    switch(page, "Gender-neutral").check()
    add(page, cup)
    expect(page.get_by_role("list", name="2 photos failed")).to_contain_text("did not answer")
    assert shown(page, "man.jpg") == before
    fields(page, "man.jpg").first.fill("Eileen Collins.")
    assert downloaded(page)["man.jpg"]["caption"] == "Eileen Collins."
    check_access()

    page.context.set_offline(False)
    assert shown(page, "cup.jpg") == answer(server, cup, neutral=True)
    after = ["Eileen Collins.", *(text for text in answer(server, man, neutral=True) if text != first[2])]
    assert shown(page, "man.jpg") == after
    held = hold(page, CAPTION)
    page.reload()
    assert shown(page, "man.jpg") == after
    expect(switch(page, "Gender-neutral")).to_be_checked()
    expect(card(page, "man.jpg").locator("img")).to_have_js_property("naturalWidth", 320)
    assert held == []


def test_a_second_tab_does_not_undo_the_first_ones_correction(page, tmp_path):
    add(page, save_photo(tmp_path / "cat.jpg"))
    shown(page, "cat.jpg")
    other = page.context.new_page()
    other.goto(page.url)
    shown(other, "cat.jpg")
    fields(page, "cat.jpg").first.fill("Chelsea.")
    expect(fields(other, "cat.jpg").first).to_have_value("Chelsea.")
    fields(other, "cat.jpg").nth(1).fill("Our cat.")
    page.reload()
    assert shown(page, "cat.jpg")[:2] == ["Our cat.", "Chelsea."]


def test_captions_that_arrive_in_mid_sentence_leave_the_typing_alone(page, tmp_path):
    add(page, save_photo(tmp_path / "man.jpg", 2))
    shown(page, "man.jpg")
    held = hold(page, CAPTION)
    switch(page, "Gender-neutral").check()
    fields(page, "man.jpg").nth(2).fill("An  smiles.")
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowRight", *"astro"):
        page.keyboard.press(key)
    wait_until(page, lambda: held)
    held[0].continue_()
    shown(page, "man.jpg")
    page.keyboard.type("naut")
    assert shown(page, "man.jpg")[0] == "An astronaut smiles."


def test_removing_asks_can_be_undone_and_stops_the_uploads(page, tmp_path):
    add(page, save_photo(tmp_path / "cat.jpg"))
    fields(page, "cat.jpg").first.fill("Chelsea.")
    with page.expect_event("dialog") as question:
        press(page, "Remove: cat.jpg")
    assert "corrections" in question.value.message
    expect(page.get_by_role("article")).to_have_count(0)
    press(page, "Undo")
    assert shown(page, "cat.jpg")[0] == "Chelsea."

    held, dropped = hold(page, CAPTION), []
    page.on("requestfailed", lambda request: dropped.append(request))
    add(page, [save_photo(tmp_path / f"{number}.jpg", number) for number in range(5)])
    expect(page.locator("#caption-status")).to_contain_text("1 of 6 photos done")
    wait_until(page, lambda: len(held) == 3)
    press(page, "Remove all")
    wait_until(page, lambda: len(dropped) == 3)
    page.reload()
    add(page, tmp_path / "cat.jpg")
    expect(page.locator("#caption-status")).to_have_text("0 of 1 photo done")
    wait_until(page, lambda: len(held) == 4)


def test_the_page_says_why_it_waits_while_the_model_loads(page, tmp_path):
    loading = {"error": {"code": "model_loading", "message": "Model fast:1 is still loading."}}
    page.route(CAPTION, lambda route: route.fulfill(status=503, headers={"Retry-After": "1"}, json=loading))
    add(page, save_photo(tmp_path / "cat.jpg"))
    expect(page.get_by_text("The model is loading")).to_be_visible()
    page.unroute(CAPTION)
    shown(page, "cat.jpg")
    expect(page.get_by_text("The model is loading")).to_be_hidden()


def test_a_file_that_has_gone_is_not_blamed_on_the_server(page, server, tmp_path):
    photo = save_photo(tmp_path / "cat.jpg")
    page.route(CAPTION, lambda route: route.abort(), times=1)
    add(page, photo)
    expect(card(page, "cat.jpg")).to_contain_text("did not answer")
    photo.unlink()
    press(page, "Try again")
    expect(card(page, "cat.jpg")).to_contain_text("This file cannot be read")
    add(page, save_photo(photo))
    assert shown(page, "cat.jpg") == answer(server, photo)


def test_pasted_photos_are_told_apart_in_their_top_caption(page, server, tmp_path):
    photos = [save_photo(tmp_path / f"{number}.jpg", number).read_bytes() for number in (0, 1)]
    for photo in photos:
        page.evaluate(PASTE, base64.b64encode(photo).decode())
    names = ["image.png", "image (2).png"]
    shown(page, names[1])
    switch(page, "Tell the photos apart").check()
    files = [("images", photo) for photo in photos]
    results = server.client.post("/caption/batch?diverse=true&distinct=true", files=files).json()["results"]
    expect(switch(page, "Tell the photos apart")).to_have_accessible_description(re.compile("Only.*top"))
    for name, result in zip(names, results, strict=True):
        assert shown(page, name) == [caption["text"] for caption in result["captions"]]
        expect(card(page, name).get_by_role("listitem").first).to_contain_text("told apart")


def test_a_part_is_marked_by_dragging_or_by_keyboard(page, server, tmp_path, check_access):
    photo = save_photo(tmp_path / "man.jpg", 2)  # 320 pixels a side
    add(page, photo)
    press(page, "Describe a part")
    frame = page.get_by_role("application", name="Box")
    expect(frame).to_be_focused()
    check_access()
    area = frame.bounding_box()
    middle, side = (area["x"] + area["width"] / 2, area["y"] + area["height"] / 2), area["height"]
    page.mouse.move(*middle)
    page.mouse.down()
    page.mouse.move(middle[0] - side, middle[1] + side / 4)  # past the left edge
    page.mouse.up()
    press(page, "Describe this part")
    expect(card(page, "man.jpg").get_by_text("a part", exact=True).first).to_be_visible()
    assert shown(page, "man.jpg") == answer(server, photo, region="0,160,160,80")

    press(page, "Describe a part")
    expect(frame).to_be_focused()
    with page.expect_request(re.compile("region=7%2C160%2C160%2C87")):
        for key in ("ArrowRight", "Shift+ArrowDown", "Enter"):
            page.keyboard.press(key)
    shown(page, "man.jpg")
    press(card(page, "man.jpg"), "Choose")
    assert downloaded(page)["man.jpg"]["region"] == "7,160,160,87"
    expect(page.get_by_role("button", name="Send as a dataset")).to_be_hidden()

    press(card(page, "man.jpg"), "Chosen")
    press(page, "Describe a part")
    with page.expect_request(CAPTION):
        press(page, "Use the whole photo")
    assert shown(page, "man.jpg") == answer(server, photo)


@pytest.mark.parametrize("name", ["Long description", "Keywords"])
def test_an_option_that_the_model_lacks_names_one_that_has_it(page, tmp_path, name):
    add(page, save_photo(tmp_path / "cat.jpg"))
    before = shown(page, "cat.jpg")
    switch(page, name).check()
    expect(page.get_by_role("list", name="failed")).to_contain_text("Use the model accurate")
    assert shown(page, "cat.jpg") == before
    switch(page, name).uncheck()
    expect(page.locator("#caption-status")).to_have_text("1 photo")


def test_keywords_are_corrected_and_downloaded(page, server, tmp_path):
    photo = save_photo(tmp_path / "cat.jpg")
    result = server.client.post("/caption", content=photo.read_bytes()).json()

    def as_accurate_would(route):
        assert parse_qs(urlsplit(route.request.url).query)["keywords"] == ["true"]
        route.fulfill(json=result | {"keywords": ["tabby", "dog"]})

    page.route(CAPTION, as_accurate_would)
    switch(page, "Keywords").check()
    add(page, photo)
    expect(page.get_by_label("Keywords of cat.jpg")).to_have_value("tabby, dog")
    page.get_by_label("Keywords of cat.jpg").fill("tabby,  Chelsea,, tabby")
    page.reload()
    expect(page.get_by_label("Keywords of cat.jpg")).to_be_visible()
    assert downloaded(page)["cat.jpg"]["keywords"] == ["tabby", "Chelsea"]
    assert sidecars(page, "Keywords as .txt") == {"cat.txt": "tabby, Chelsea"}


def test_only_chosen_and_corrected_captions_become_a_dataset(page, server, tmp_path):
    add(page, [save_photo(tmp_path / f"{number}.jpg", number) for number in range(3)])
    fields(page, "0.jpg").first.fill("Zoë's cat.")
    chosen = shown(page, "1.jpg")[1]
    card(page, "1.jpg").get_by_role("button", name="Choose").nth(1).click()
    press(page, "Enter a key")
    give_admin_key(page)
    held = hold(page, re.compile(r"/datasets(\?|$)"))
    press(page, "Send as a dataset")
    wait_until(page, lambda: held)
    fields(page, "2.jpg").first.fill("Typed during the upload.")
    held[0].continue_()
    expect(page.get_by_text("What you have changed since is not in it")).to_be_visible()
    expect(fields(page, "2.jpg").first).to_be_focused()

    dataset = page.get_by_role("link", name="Train on it").get_attribute("href").rpartition("/")[2]
    wait_until(page, lambda: server.client.get(f"/datasets/{dataset}").json()["status"] == "ready")
    found = server.client.get(f"/datasets/{dataset}").json()
    assert (found["name"], found["images"]) == ("Corrected captions", 2)
    [metadata] = (server.home / "datasets" / dataset).glob("*/metadata.jsonl")
    labels = [json.loads(line)["text"] for line in metadata.read_text().splitlines()]
    assert labels == [["Zoë's cat."], [chosen]]
    page.reload()
    assert [shown(page, name)[0] for name in ("0.jpg", "2.jpg")] == ["Zoë's cat.", "Typed during the upload."]


def test_the_key_dialog_reopens_clears_its_errors_and_keeps_a_good_key(browser, tmp_path):
    with (
        running_server(default_model="fast", api_keys="caller", admin_key="admin") as server,
        browser.new_page() as page,
    ):
        dialog = page.get_by_role("dialog")

        page.goto(server.url)
        press(page, "Not now")
        expect(page.get_by_role("alert")).to_contain_text("This needs an API key.")
        press(page, "Enter the key")
        enter_key(page, "caller")
        expect(page.locator("#caption-model")).to_have_value("fast")
        expect(page.get_by_role("alert")).to_have_count(0)

        add(page, save_photo(tmp_path / "cat.jpg"))
        press(card(page, "cat.jpg"), "Choose")
        press(page, "Send as a dataset")
        for key, error in [("wrong", "That key is wrong."), ("caller", "That key is for captions only.")]:
            enter_key(page, key)
            expect(dialog.get_by_role("alert")).to_have_text(error)
        press(page, "Not now")
        page.goto(f"{server.url}/#key=outdated")
        add(page, save_photo(tmp_path / "cup.jpg", 1))
        assert shown(page, "cup.jpg") == answer(server, tmp_path / "cup.jpg")

        press(page, "Change the key")
        expect(dialog.get_by_role("alert")).to_have_count(0)
        enter_key(page, "admin")
        expect(page.get_by_text("This needs the admin key.")).to_have_count(0)
        press(page, "Send as a dataset")
        expect(page.get_by_role("link", name="Train on it")).to_be_visible()
