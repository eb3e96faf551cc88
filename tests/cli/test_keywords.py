"""Where `caption --keywords` puts them. The model is replaced, so that each test can choose its words."""

import json

import pytest

from grouptalk.datasets import read_dataset
from grouptalk.results import Caption, CaptionResult, ImageSize, ModelInfo
from grouptalk_cli.captioning.sidecars import XmpSidecars
from tests.cli.test_tables import read_csv, read_lines
from tests.cli.test_xmp import exiftool, shown_by_immich, tag

CAPTION = "A tabby cat looks up."
CALL = ("caption", "album/cat.jpg", "--keywords")


class Engine:
    model = ModelInfo(name="chosen", version=1, digest="0", language="en")
    batch_size = batches_at_once = 1

    def __init__(self):
        self.keywords, self.calls = ["tabby cat", "pets", "café"], 0

    def open(self, server, model, options, *, distinct):
        self.options = options
        return self

    def caption(self, photos, *, distinct):
        self.calls += 1
        result = CaptionResult(
            model=self.model,
            image=ImageSize(width=320, height=213),
            captions=[Caption(text=CAPTION, confidence=0.9, describer=0)],
            keywords=self.keywords if self.options.keywords else None,
            warnings=[],
        )
        return [result]


@pytest.fixture(autouse=True)
def engine(monkeypatch, album):
    engine = Engine()
    monkeypatch.setattr("grouptalk_cli.captioning.run.open_engine", engine.open)
    return engine


def test_keywords_are_printed_after_the_caption(grouptalk, engine):
    printed = grouptalk(*CALL, "--detail", "long", "--region", "1,2,30,40").out
    assert printed == f"{CAPTION}\ntabby cat, pets, café\n"
    asked = engine.options.model_dump(exclude_defaults=True)
    assert asked == {"keywords": True, "detail": "long", "region": "1,2,30,40"}
    line = grouptalk("caption", "album", "--keywords").out.splitlines()[0]
    assert line == f"album/cat.jpg\t{CAPTION}\ttabby cat, pets, café"
    assert grouptalk(*CALL, "--json").lines[0]["keywords"] == engine.keywords


@pytest.mark.parametrize(
    ("name", "field"), [("cat.xmp", "Subject"), ("cat.jpg", "XMP:Subject"), ("cat.jpg", "IPTC:Keywords")]
)
def test_a_persons_keywords_outlast_a_rerun_and_an_overwrite(grouptalk, album, engine, name, field):
    tag(album / "cat.xmp", "-Rating=4")
    tag(album / name, f"-{field}=Zoë", f"-{field}=Pets")
    grouptalk(*CALL, "--sidecar", ".xmp", "--trigger", "ohwx")
    assert exiftool(album / "cat.xmp")["Subject"] == ["Zoë", "Pets", "tabby cat", "café"]

    tag(album / "cat.xmp", "-Subject-=café", "-Subject+=Köln")
    assert grouptalk(*CALL, "--sidecar", ".xmp", "--json").lines[0]["kept"]
    grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--overwrite")
    assert exiftool(album / "cat.xmp")["Subject"] == ["Zoë", "Pets", "tabby cat", "Köln"]

    for engine.keywords in (["ko\u0308ln", "rug"], ["<kitten>"]):
        grouptalk(*CALL, "--sidecar", ".xmp", "--overwrite")
        assert exiftool(album / "cat.xmp")["Subject"] == ["Zoë", "Pets", "Köln", engine.keywords[-1]]


def test_a_keyword_pasted_with_other_spaces_is_not_repeated(grouptalk, album):
    tag(album / "cat.xmp", "-Subject=Tabby\u00a0cat")
    grouptalk(*CALL, "--sidecar", ".xmp")
    assert exiftool(album / "cat.xmp")["Subject"] == ["Tabby\u00a0cat", "pets", "café"]


def test_a_models_keyword_that_a_person_put_in_the_photo_is_theirs(grouptalk, album, engine):
    grouptalk(*CALL, "--sidecar", ".xmp")
    tag(album / "cat.jpg", "-IPTC:Keywords=pets")
    engine.keywords = ["rug"]
    grouptalk(*CALL, "--sidecar", ".xmp", "--overwrite")
    assert exiftool(album / "cat.xmp")["Subject"] == ["pets", "rug"]


@pytest.mark.parametrize(
    ("name", "field"), [("cat.xmp", "Description"), ("cat.jpg", "IPTC:Caption-Abstract")]
)
def test_a_photo_with_a_description_gets_keywords_and_keeps_it(grouptalk, album, engine, name, field):
    tag(album / name, f"-{field}=Zoë's first cat")
    outcome = grouptalk(*CALL, "--sidecar", ".ext.xmp")
    shown = shown_by_immich(album / "cat.jpg")
    assert (shown["description"], shown["Subject"]) == ("Zoë's first cat", engine.keywords)
    assert outcome.err.endswith("1 got keywords and kept their caption.\n")


def test_a_photo_that_gains_no_keyword_is_not_captioned_again(grouptalk, album, engine):
    engine.keywords = []
    for _ in range(2):
        grouptalk(*CALL, "--sidecar", ".xmp")
    assert (engine.calls, exiftool(album / "cat.xmp")["Description"]) == (1, CAPTION)


def test_txt_holds_the_tag_line_and_caption_the_sentence(grouptalk, album):
    refused = grouptalk(*CALL, "--sidecar", ".txt", "--detail", "long")
    assert (refused.status, "--sidecar .caption" in refused.err) == (2, True)
    refused = grouptalk(*CALL, "--sidecar", ".caption")
    assert (refused.status, "--sidecar .txt" in refused.err) == (2, True)
    grouptalk(*CALL, "--sidecar", ".txt", "--sidecar", ".caption", "--trigger", "ohwx")
    assert (album / "cat.txt").read_text() == "ohwx, tabby cat, pets, café"
    assert (album / "cat.caption").read_text() == f"ohwx, {CAPTION}"


def test_an_interrupted_run_takes_its_keywords_from_the_journal(grouptalk, album, engine, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    call = [*CALL, "--sidecar", ".txt", "--sidecar", ".xmp"]
    with monkeypatch.context() as patch:
        patch.setattr(XmpSidecars, "write", full_disk)
        assert grouptalk(*call).status == 1
    assert (grouptalk(*call).status, engine.calls) == (0, 1)
    written = exiftool(album / "cat.xmp")
    assert (written["Description"], written["Subject"]) == (CAPTION, engine.keywords)


@pytest.mark.parametrize("column", ["caption", "description"])
def test_a_csv_keeps_a_persons_keywords_and_stays_a_dataset(grouptalk, album, column):
    (album / "all.csv").write_text(f"file_name,{column},Keywords\ncat.jpg,,Zoë; Pets\n")
    for _ in range(2):
        assert (
            grouptalk("caption", "album", "--keywords", "--output", "album/all.csv", "--overwrite").status
            == 0
        )
    assert [row[1:3] for row in read_csv(album / "all.csv")[1:]] == [
        [CAPTION, "Zoë; Pets; tabby cat; café"],
        [CAPTION, "tabby cat, pets, café"],
    ]
    assert {caption for each in read_dataset(album).examples for caption in each.captions} == {CAPTION}


@pytest.mark.parametrize("name", ["metadata.jsonl", "all.jsonl"])
@pytest.mark.parametrize(
    ("own", "expected"),
    [
        (["Pets"], [["Pets", "tabby cat", "café"], ["tabby cat", "pets", "café"]]),
        ("Pets", ["Pets, tabby cat, café", "tabby cat, pets, café"]),
    ],
)
def test_json_lines_keep_a_persons_keywords_and_their_type(grouptalk, album, name, own, expected):
    (album / name).write_text(json.dumps({"file_name": "cat.jpg", "keywords": own}))
    for more in (["--keywords"], ["--keywords", "--overwrite"], ["--overwrite"]):
        assert grouptalk("caption", "album", "--output", album / name, *more).status == 0
        assert [row["keywords"] for row in read_lines(album / name)] == expected
    assert {caption for each in read_dataset(album).examples for caption in each.captions} == {CAPTION}
