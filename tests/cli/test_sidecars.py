import pytest

from grouptalk.datasets import read_dataset
from tests.cli.test_xmp import xmp
from tests.support.albums import best, save_chart, save_photo


def test_text_sidecars_hold_the_trigger_and_a_caption_per_line(grouptalk, album):
    captions = grouptalk("caption", "album/trip/cup.v2.PNG", "-n", 2).out.splitlines()
    outcome = grouptalk("caption", "album", "-n", 2, "--sidecar", ".txt", "--trigger", "ohwx")
    assert (outcome.status, outcome.out) == (0, "")
    assert (album / "trip/cup.v2.txt").read_text() == "\n".join(f"ohwx, {text}" for text in captions)
    assert sorted(path.name for path in album.iterdir()) == ["cat.jpg", "cat.txt", "trip"]
    assert grouptalk("dataset", "check", "album", "--json").lines[0]["images"] == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_persons_caption_is_kept_and_a_blank_sidecar_is_filled(grouptalk, album, encoding):
    (album / "cat.txt").write_text("Café cat", encoding)
    (album / "trip/cup.v2.txt").write_text(" \r\n", encoding)
    kept, filled = grouptalk("caption", "album", "--sidecar", "txt", "--json").lines
    assert kept == {"path": "album/cat.jpg", "kept": True}
    assert (album / "cat.txt").read_text(encoding) == "Café cat"
    assert (album / "trip/cup.v2.txt").read_text() == filled["captions"][0]["text"]


def test_overwrite_replaces_a_caption_but_not_the_target_of_a_link(grouptalk, album, tmp_path):
    (tmp_path / "diary.txt").write_text("Dear diary")
    (album / "cat.txt").symlink_to(tmp_path / "diary.txt")
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".txt", "--overwrite", "--json")
    assert (album / "cat.txt").read_text() == best(outcome)
    assert (tmp_path / "diary.txt").read_text() == "Dear diary"


def test_photos_that_would_share_a_sidecar_get_none(grouptalk, album):
    save_photo(album / "cat.png", 2)
    for path in ("album", "album/cat.jpg"):
        outcome = grouptalk("caption", path, "--sidecar", ".txt")
        assert outcome.status == 1
        assert "cat.jpg and cat.png would share cat.txt" in outcome.err
    assert [path.name for path in album.rglob("*.txt")] == ["cup.v2.txt"]
    assert grouptalk("caption", "album", "--sidecar", ".ext.xmp").status == 0
    assert {path.name for path in album.glob("*.xmp")} == {"cat.jpg.xmp", "cat.png.xmp"}


def test_a_sidecar_that_cannot_be_written_fails_its_photo_alone(grouptalk, album):
    (album / "cat.txt").mkdir()
    outcome = grouptalk("caption", "album", "--sidecar", ".txt")
    assert outcome.status == 1
    assert "cat.txt cannot be used" in outcome.err
    assert (album / "trip/cup.v2.txt").exists()


@pytest.mark.parametrize(
    "output", [("--sidecar", ".txt"), ("--sidecar", ".xmp"), ("--output", "album/all.csv")]
)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cat.caption", "By hand."),
        ("cat.cap", "一只猫看着镜头"),
        ("cat.jpg.txt", "By hand."),
        ("cat.json", '{"caption": "By hand."}'),
        ("captions/cat.txt", "By hand."),
        ("notes.csv", "photo;description\ncat.jpg;By hand."),
        ("metadata.jsonl", '{"file_name": "cat.jpg", "prompt": "By hand."}'),
    ],
)
def test_a_caption_in_any_other_file_gets_no_second_one(grouptalk, album, name, content, output):
    (album / name).parent.mkdir(exist_ok=True)
    (album / name).write_text(content)
    outcome = grouptalk("caption", "album", *output, "--json")
    assert [bool(line.get("kept")) for line in outcome.lines] == [True, False]
    assert name in outcome.err
    assert {path.name for path in album.glob("cat.*")} <= {"cat.jpg", name}


@pytest.mark.parametrize("path", ["set/images", "set/images/cat.jpg"])
@pytest.mark.parametrize(
    ("name", "content"), [("captions/cat.txt", "By hand."), ("all.csv", "image,text\ncat.jpg,By hand.")]
)
def test_captions_above_a_folder_of_images_count_too(grouptalk, tmp_path, name, content, path):
    save_photo(tmp_path / "set/images/cat.jpg")
    (tmp_path / "set" / name).parent.mkdir(exist_ok=True)
    (tmp_path / "set" / name).write_text(content)
    assert grouptalk("caption", path, "--sidecar", ".txt", "--json").lines[0]["kept"]


def test_a_sidecar_for_a_blank_row_does_not_cost_the_table_its_captions(grouptalk, album):
    (album / "notes.csv").write_text("photo,Beschreibung\ncat.jpg,Eine Katze schaut.\ntrip/cup.v2.PNG,\n")
    grouptalk("caption", "album", "--sidecar", ".txt")
    assert [example.captions for example in read_dataset(album).examples] == [
        ("Eine Katze schaut.",),
        ((album / "trip/cup.v2.txt").read_text(),),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels/cat.txt", "0 0.5 0.5 0.2 0.3"),
        ("cat.xmp", xmp('tiff:ImageDescription="dav"')),
        ("sizes.csv", "photo,width\ncat.jpg,320"),
    ],
)
def test_what_the_dataset_reader_takes_for_no_caption_is_none(grouptalk, album, name, content):
    (album / name).parent.mkdir(exist_ok=True)
    (album / name).write_text(content)
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".txt", "--json")
    assert (album / "cat.txt").read_text() == best(outcome)


def test_outputs_of_one_run_and_reports_apart_from_the_photos_are_all_filled(grouptalk, album, tmp_path):
    grouptalk("caption", "album", "--sidecar", ".txt", "--sidecar", ".caption", "--output", "album/all.csv")
    grouptalk("caption", "album", "--output", "report.csv")
    text = (album / "cat.txt").read_text()
    for path in (album / "cat.caption", album / "all.csv", tmp_path / "report.csv"):
        assert text in path.read_text()


def test_overwrite_leaves_a_sidecar_whose_encoding_is_a_guess(grouptalk, album):
    (album / "cat.txt").write_text("Kočka běží", "cp1250")
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".txt", "--overwrite")
    assert (outcome.status, (album / "cat.txt").read_text("cp1250")) == (1, "Kočka běží")
    assert "cat.txt is not UTF-8" in outcome.err


def test_a_caption_that_the_model_flags_is_written_nowhere(grouptalk, album):
    save_chart(album / "chart.png")
    outputs = ["--sidecar", ".txt", "--sidecar", ".xmp", "--output", "album/all.csv"]
    outcome = grouptalk("caption", "album", *outputs)
    assert outcome.status == 0
    assert "chart.png: warning: The model could not describe this picture" in outcome.err
    assert "2 captioned, 1 left without a caption" in outcome.err
    assert [path.name for path in album.glob("chart.*")] == ["chart.png"]
    assert "chart" not in (album / "all.csv").read_text()


def test_other_programs_folders_and_masks_are_named_and_left_alone(grouptalk, tmp_path):
    foreign = [
        "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg",
        "@Recycle/old.jpg",
        "@Recently-Snapshot/x/a.jpg",
        "#snapshot/GMT-1/a.jpg",
        ".@__thumb/s100a.jpg",
        "$Recycle.Bin/a.jpg",
        "Photos Library.photoslibrary/resources/derivatives/0/0A.jpeg",
        "Lightroom/Cat Previews.lrdata/0/0A/0A1B-77_1024",
        "thumbs/a.jpg",
        "a-masklabel.png",
    ]
    nas = tmp_path / "nas"
    for name in (*foreign, "a.jpg", "@alice/a.jpg"):
        save_photo(nas / name, format="JPEG")
    (nas / "thumbs/.immich").touch()
    for paths in ([nas], nas.glob("[!.L]*"), nas.glob("[!.]*/**/*.jp*g")):
        outcome = grouptalk("caption", *paths, "--sidecar", ".txt")
        assert sorted(nas.rglob("*.txt")) == [nas / "@alice/a.txt", nas / "a.txt"]
        assert "#snapshot" in outcome.err
