import json
import subprocess

import pytest
from PIL import Image

from tests.support.albums import best, save_photo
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


def exiftool(path, tags="-XMP:all"):
    output = subprocess.check_output([find_program("exiftool"), "-json", tags, "-Warning", path])
    return {name: value for name, value in json.loads(output)[0].items() if name != "SourceFile"}


def tag(path, *tags):
    subprocess.run([find_program("exiftool"), "-q", "-overwrite_original", *tags, path], check=True)


def shown_by_immich(photo):
    """As `getExifTags` and `handleMetadataExtraction` in its metadata.service.ts choose."""
    sidecars = [
        path for path in (photo.with_name(f"{photo.name}.xmp"), photo.with_suffix(".xmp")) if path.exists()
    ]
    tags = exiftool(photo, "-all") | (exiftool(sidecars[0], "-all") if sidecars else {})
    return tags | {"description": (tags.get("ImageDescription") or tags.get("Description") or "").strip()}


def described(text):
    return dict.fromkeys(("Description", "ImageDescription", "AltTextAccessibility"), text)


def test_exiftool_reads_a_new_xmp_which_has_no_trigger(grouptalk, album):
    options = ["--sidecar", ".xmp", "--sidecar", ".txt", "--trigger", "ohwx", "--prefix", "<Zoë & co>"]
    grouptalk("caption", "album/cat.jpg", *options)
    trigger, text = (album / "cat.txt").read_text().split(", ", 1)
    assert (trigger, "Zoë & co" in text) == ("ohwx", True)
    assert exiftool(album / "cat.xmp") == described(text)


@pytest.mark.parametrize("name", ["cat.xmp", "cat.jpg.xmp", "cat.XMP"])
def test_an_existing_xmp_keeps_all_its_other_data(grouptalk, album, name):
    tags = ["-Rating=4", "-Subject=pets", "-Subject=Zoë", "-Rights=Line one\nline two", "-GPSLatitude=52.5"]
    tag(album / name, *tags)
    before = exiftool(album / name)
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--json")
    assert exiftool(album / name) == before | described(best(outcome))
    assert len(list(album.glob("*.[xX]*"))) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_description_is_filled_in_any_encoding(grouptalk, album, encoding):
    content = xmp('xmp:Label="Grün&#xA;hell"', description(x_default=" "))
    (album / "cat.xmp").write_text(content, encoding)
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--json")
    assert exiftool(album / "cat.xmp") == {"Label": "Grün\nhell"} | described(best(outcome))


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
    assert exiftool(album / "cat.xmp") == described(text) | {
        "Description-en": text,
        "Description-de": "Eine Katze",
    }


@pytest.mark.parametrize("content", [xmp()[:-20], "<html/>", "rating: 4"])
def test_a_damaged_xmp_is_named_and_left_alone(grouptalk, album, content):
    (album / "cat.xmp").write_text(content)
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--overwrite", "--json")
    assert (outcome.status, outcome.lines[0]["error"]["code"]) == (1, "unreadable_sidecar")
    assert (album / "cat.xmp").read_text() == content


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("a.jpg", "EXIF:ImageDescription"),
        ("a.jpg", "XMP-dc:Description"),
        ("a.jpg", "IPTC:Caption-Abstract"),
        ("a.jpg", "EXIF:UserComment"),
        ("a.jpg", "EXIF:XPComment"),
        ("a.png", "PNG:Description"),
        ("a.png", "XMP-dc:Description"),
        ("a.png", "EXIF:ImageDescription"),
        ("a.tif", "IPTC:Caption-Abstract"),
        ("a.webp", "EXIF:ImageDescription"),
        ("a.avif", "XMP-iptcCore:AltTextAccessibility"),
        ("a.gif", "XMP-dc:Description"),
    ],
)
def test_a_description_inside_the_photo_is_a_caption(grouptalk, tmp_path, name, field):
    tag(save_photo(tmp_path / name), f"-{field}=Zoë's first cat")
    assert grouptalk("caption", name, "--sidecar", ".xmp", "--json").lines == [{"path": name, "kept": True}]
    assert not list(tmp_path.glob("*.xmp"))


def test_overwrite_replaces_what_immich_shows(grouptalk, album):
    tag(album / "cat.jpg", "-EXIF:ImageDescription=Oldest words.")
    old = description(x_default="Old words.")
    (album / "cat.jpg.xmp").write_text(
        xmp(elements=old + old.replace("dc:description", "tiff:ImageDescription"))
    )
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--overwrite", "--json")
    assert shown_by_immich(album / "cat.jpg")["description"] == best(outcome)
    assert exiftool(album / "cat.jpg.xmp") == described(best(outcome))


@pytest.mark.parametrize("text", ["OLYMPUS DIGITAL CAMERA    ", r"DCIM\100MEDIA\DJI_0001.JPG", "Acme X1"])
def test_a_cameras_placeholder_is_no_caption(grouptalk, album, text):
    tag(album / "cat.jpg", f"-EXIF:ImageDescription={text}", "-Make=Acme", "-Model=X1", "-UserComment=a1_b2")
    (album / "cat.jpg.xmp").write_text(xmp(elements=description(x_default=text)))
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--json")
    assert shown_by_immich(album / "cat.jpg")["description"] == best(outcome)


@pytest.mark.parametrize(
    "text",
    [
        "Sony",
        "My first digital camera",
        "Dave",
        "❤",
        "Photo of Mum",
        "2 cats",
        "3.5.1985",
        "Age: 5; first day at school",
    ],
)
def test_a_persons_few_words_are_no_placeholder(grouptalk, album, text):
    (album / "cat.xmp").write_text(xmp(elements=description(x_default=text)))
    assert grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--json").lines[0]["kept"]


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_new_sidecar_starts_from_the_photos_own_metadata(grouptalk, tmp_path, name):
    photo = save_photo(tmp_path / name)
    in_xmp = ["-XMP:Rating=4", "-XMP:Subject=pets", "-XMP:TagsList=People/Zoë", "-XMP:RegionName=Zoë"]
    elsewhere = ["-IPTC:Keywords=Köln", "-IPTC:City=Köln", "-EXIF:Artist=Jörg", "-EXIF:XPKeywords=pets;猫"]
    stale = ["-XMP:CreateDate=2001:01:01 00:00", "-XMP:Orientation#=6"]
    tag(photo, *in_xmp, *elsewhere, *stale, "-EXIF:DateTimeOriginal=2020:02:02 12:00:00")
    before = photo.read_bytes()
    outcome = grouptalk("caption", name, "--sidecar", ".xmp", "--json")
    assert exiftool(tmp_path / "a.xmp") == described(best(outcome)) | {
        "Rating": 4,
        "Subject": ["pets", "Köln", "猫"],
        "TagsList": "People/Zoë",
        "RegionName": "Zoë",
        "City": "Köln",
        "Creator": "Jörg",
    }
    assert photo.read_bytes() == before


def test_a_new_long_name_starts_from_the_sidecar_that_it_covers(grouptalk, album):
    tag(album / "cat.jpg", "-XMP:Rating=1", "-XMP:Label=Red")
    content = xmp('xmp:Rating="5"', "<dc:subject><rdf:Bag><rdf:li>holiday</rdf:li></rdf:Bag></dc:subject>")
    (album / "cat.xmp").write_text(content)
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".ext.xmp", "--json")
    expected = described(best(outcome)) | {"Rating": 5, "Subject": "holiday", "Label": "Red"}
    assert exiftool(album / "cat.jpg.xmp") == expected
    assert shown_by_immich(album / "cat.jpg").items() >= expected.items()
    assert (album / "cat.xmp").read_text() == content


@pytest.mark.parametrize("other", ["cat.NEF", "cat.cr3", "cat.MOV", "cat.png"])
def test_another_files_sidecar_is_never_written(grouptalk, album, other):
    (album / other).write_bytes(b"its own data")
    tag(album / "cat.xmp", "-Rating=5", "-XMP-crs:Exposure2012=1", "-Orientation#=6")
    before = (album / "cat.xmp").read_bytes()
    outcome = grouptalk("caption", "album/cat.jpg", "--sidecar", ".xmp", "--json")
    assert exiftool(album / "cat.jpg.xmp") == described(best(outcome)) | {"Rating": 5}
    assert (album / "cat.xmp").read_bytes() == before


def test_a_files_own_edits_pass_into_its_new_sidecar(grouptalk, album):
    save_photo(album / "cat.tif")
    tag(album / "cat.xmp", "-XMP-crs:Exposure2012=1", "-SidecarForExtension=TIF")
    grouptalk("caption", "album", "--sidecar", ".xmp")
    assert exiftool(album / "cat.tif.xmp")["Exposure2012"] == 1
    assert "Exposure2012" not in exiftool(album / "cat.jpg.xmp")


def test_a_photo_whose_own_xmp_is_damaged_gets_no_sidecar_over_it(grouptalk, album):
    with Image.open(album / "cat.jpg") as photo:
        photo.save(album / "a.jpg", xmp=xmp('xmp:Rating="5"')[:-20].encode())
    outcome = grouptalk("caption", "album/a.jpg", "--sidecar", ".xmp")
    assert "The metadata in a.jpg is not XMP" in outcome.err
    assert not list(album.glob("*.xmp"))
