import json
import subprocess

import pytest

from tests.support.albums import save_photo
from tests.support.services import find_program

RDF = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/" {attributes}>{elements}
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def xmp(attributes="", elements=""):
    return RDF.format(attributes=attributes, elements=elements)


def description(**by_language):
    items = "".join(
        f'<rdf:li xml:lang="{language.replace("_", "-")}">{text}</rdf:li>'
        for language, text in by_language.items()
    )
    return f"<dc:description><rdf:Alt>{items}</rdf:Alt></dc:description>"


def exiftool(path):
    output = subprocess.check_output([find_program("exiftool"), "-json", "-XMP:all", "-Warning", path])
    return {name: value for name, value in json.loads(output)[0].items() if name != "SourceFile"}


def best(outcome):
    return outcome.lines[0]["captions"][0]["text"]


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


def test_exiftool_reads_a_new_xmp(grouptalk, album):
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--trigger", "<Zoë & co>", "--json")
    assert best(outcome).startswith("<Zoë & co>, ")
    assert exiftool(album / "cat.xmp") == {"Description": best(outcome)}


@pytest.mark.parametrize("name", ["cat.xmp", "cat.jpg.xmp", "cat.XMP"])
def test_an_existing_xmp_keeps_all_its_other_data(grouptalk, album, name):
    tags = ["-Rating=4", "-Subject=pets", "-Subject=Zoë", "-Rights=Line one\nline two", "-GPSLatitude=52.5"]
    subprocess.run([find_program("exiftool"), "-q", *tags, album / name], check=True)
    before = exiftool(album / name)
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--json")
    assert exiftool(album / name) == before | {"Description": best(outcome)}
    assert len(list(album.glob("*.[xX]*"))) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_description_is_filled_in_any_encoding(grouptalk, album, encoding):
    content = xmp('xmp:Label="Grün&#xA;hell"', description(x_default=" "))
    (album / "cat.xmp").write_text(content, encoding)
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--json")
    assert exiftool(album / "cat.xmp") == {"Label": "Grün\nhell", "Description": best(outcome)}


@pytest.mark.parametrize("ending", [".xmp", ".ext.xmp"])
@pytest.mark.parametrize(
    "content",
    [
        xmp(elements=description(x_default="Chelsea")),
        xmp(elements=description(de="Eine Katze")),
        xmp(elements="<dc:description>Chelsea</dc:description>"),
        xmp('dc:description="Chelsea"'),
        xmp('tiff:ImageDescription="Chelsea"'),
    ],
    ids=["default", "German", "plain", "attribute", "TIFF"],
)
def test_a_persons_description_is_kept_in_every_form(grouptalk, album, content, ending):
    (album / "cat.xmp").write_text(content)
    assert grouptalk("caption", "album/cat.jpg", "--sidecar", ending).status == 0
    assert [path.read_text() for path in album.glob("*.xmp")] == [content]


def test_overwrite_keeps_translations(grouptalk, album):
    (album / "cat.xmp").write_text(xmp(elements=description(x_default="Old", en="Old", de="Eine Katze")))
    text = best(grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--overwrite", "--json"))
    assert exiftool(album / "cat.xmp") == {
        "Description": text,
        "Description-en": text,
        "Description-de": "Eine Katze",
    }


@pytest.mark.parametrize("content", [xmp()[:-20], "<html/>", "rating: 4"])
def test_a_damaged_xmp_is_named_and_left_alone(grouptalk, album, content):
    (album / "cat.xmp").write_text(content)
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--overwrite", "--json")
    assert (outcome.status, outcome.lines[0]["error"]["code"]) == (1, "unreadable_sidecar")
    assert (album / "cat.xmp").read_text() == content
