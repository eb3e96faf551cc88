"""Which files of a folder count as pictures."""

from grouptalk.datasets import read_dataset
from tests.support.dataset_files import captions_of, write_files
from tests.support.odd_images import cat, saved
from tests.support.rare_images import raw_file

JPEG, RAW = saved(cat()), raw_file(cat())


def test_raw_files_and_odd_endings_are_captioned_and_other_pictures_are_named(grouptalk, tmp_path):
    photos = {
        "a.DNG": RAW,
        "b.jpg_large": JPEG,
        "c.jpg:orig": JPEG,
        "d.jpg?w=800": JPEG,
        "e 2024.05.01": JPEG,
    }
    write_files(tmp_path / "odd", photos | {"f.jxl": b"\xff\x0a" + bytes(20), "g.jpg_original": JPEG})

    outcome = grouptalk("caption", "odd", "--json")

    assert outcome.status == 0
    assert [line["path"] for line in outcome.lines] == [f"odd/{name}" for name in photos]
    assert all(line["image"] == {"width": 320, "height": 240} for line in outcome.lines)
    assert "Passed over odd/f.jxl" in outcome.err
    assert "Passed over odd/g.jpg_original" in outcome.err


def test_a_heic_and_its_jpeg_each_get_an_xmp_sidecar(grouptalk, tmp_path):
    folder = write_files(tmp_path / "pair", {"a.HEIC": saved(cat(), "HEIF"), "a.JPG": JPEG})

    assert grouptalk("caption", folder, "--sidecar", ".xmp").status == 0
    assert {path.name for path in folder.glob("*.xmp")} == {"a.HEIC.xmp", "a.JPG.xmp"}


def test_a_jpeg_beside_its_raw_file_owns_their_text_sidecar(grouptalk, tmp_path):
    folder = write_files(tmp_path / "pair", {"a.NEF": RAW, "a.jpg": JPEG, "b.NEF": RAW})

    assert grouptalk("caption", folder, "--sidecar", ".txt").status == 0
    assert set(captions_of(read_dataset(folder))) == {"a.jpg", "b.NEF"}

    (folder / "a.txt").write_text("Tom on his rug")
    grouptalk("caption", folder / "a.NEF", "--sidecar", ".txt", "--overwrite")
    assert (folder / "a.txt").read_text() == "Tom on his rug"


def test_a_name_without_its_ending_means_the_jpeg_and_not_its_raw_file(tmp_path):
    files = {"shots/a.NEF": RAW, "shots/a.jpg": JPEG, "captions.csv": "image_id,caption\na,A cat on a rug\n"}

    assert set(captions_of(read_dataset(write_files(tmp_path, files)))) == {"a.jpg"}
