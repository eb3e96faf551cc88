import os

from grouptalk import Captioner
from tests.support.albums import save_photo


def test_one_photo_prints_its_captions_alone(grouptalk, album):
    expected = Captioner.load("fast").caption(album / "cat.jpg", diverse=True)
    outcome = grouptalk("caption", "album/cat.jpg", "--diverse")
    assert outcome.status == 0
    assert outcome.out.splitlines() == [caption.text for caption in expected.captions]


def test_json_is_the_apis_body_with_the_options_applied(grouptalk, album):
    options = {"prefix": "Acme", "max_words": 12, "exclude": "cat,the", "describer": 1, "beam_size": 2}
    expected = Captioner.load("fast").caption(album / "cat.jpg", **options)
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
    outcome = grouptalk("caption", "album/cat.jpg", "--json", *flags)
    assert outcome.lines == [{"path": "album/cat.jpg", **expected.model_dump()}]
    assert expected.captions[0].text.startswith("Acme ")


def test_a_model_that_cannot_honour_an_option_names_one_that_can(grouptalk, album):
    for flags in (["--detail", "long"], ["--keywords"]):
        outcome = grouptalk("caption", "album", "--model", "general", "--sidecar", ".txt", *flags)
        assert (outcome.status, "Use the model accurate" in outcome.err) == (2, True)
    assert list(album.rglob("*.txt")) == []


def test_a_folder_gives_each_photo_once_and_leaves_out_clutter(grouptalk, album):
    save_photo(album / "no-ending", 2, "JPEG")
    save_photo(album / "@eaDir/thumbnail.jpg")
    (album / "._cat.jpg").write_bytes(b"\0\5\26\7")
    (album / "clip.mov").write_bytes(b"\0\0\0\x14ftypqt  ")
    (album / "trip/loop").symlink_to(album)
    outcome = grouptalk("caption", "album", album / "cat.jpg")
    assert outcome.status == 0
    paths = [line.split("\t")[0] for line in outcome.out.splitlines()]
    assert paths == ["album/cat.jpg", "album/no-ending", "album/trip/cup.v2.PNG"]
    assert ".mov (1)" in outcome.err


def test_bad_files_are_listed_and_the_rest_goes_on(grouptalk, album, tmp_path):
    (album / "a-page.jpg").write_text("<!doctype html><title>404</title>")
    (album / "dangling.jpg").symlink_to("nothing")
    os.mkfifo(album / "pipe.jpg")
    (tmp_path / "empty").mkdir()
    outcome = grouptalk("caption", "album", "missing.jpg", "empty", "--json")
    assert outcome.status == 1
    assert {line["path"]: "error" in line for line in outcome.lines} == {
        "missing.jpg": True,
        "empty": True,
        "album/a-page.jpg": True,
        "album/dangling.jpg": True,
        "album/cat.jpg": False,
        "album/trip/cup.v2.PNG": False,
    }
    assert "album/a-page.jpg: This is an HTML page" in outcome.err


def test_a_file_name_cannot_steer_the_terminal(grouptalk, tmp_path):
    name = "odd/写真\x1b[2J\n.jpg"
    save_photo(tmp_path / name)
    assert grouptalk("caption", "odd").out.startswith("odd/写真\\x1b[2J\\n.jpg\t")
    assert grouptalk("caption", "odd", "--json").lines[0]["path"] == name


def test_distinct_treats_a_folder_as_one_set_up_to_the_batch_limit(grouptalk, tmp_path, monkeypatch):
    photos = [save_photo(tmp_path / f"cats/{number}.jpg", number) for number in (0, 4, 8)]
    expected = Captioner.load("fast").caption_batch(photos, distinct=True)
    monkeypatch.setenv("GROUPTALK_MAX_BATCH_IMAGES", "3")
    lines = grouptalk("caption", "cats", "--distinct", "--json").lines
    assert [line["captions"] for line in lines] == [result.model_dump()["captions"] for result in expected]
    monkeypatch.setenv("GROUPTALK_MAX_BATCH_IMAGES", "2")
    assert "GROUPTALK_MAX_BATCH_IMAGES" in grouptalk("caption", "cats", "--distinct").err
