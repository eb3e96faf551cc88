import tarfile
import unicodedata
import zipfile

import pytest

from grouptalk.datasets import open_dataset
from grouptalk.datasets.archives import unpack_archive
from grouptalk.errors import GroupTalkError
from tests.support.dataset_files import PICTURE, captions_of, problems_of, tarred, write_files, zipped
from tests.support.dataset_forms import DATASETS, EXPECTED

FILES = DATASETS["enclosed"]
PAIR = {"good.jpg": PICTURE, "good.txt": "A dog"}


def stored(tmp_path, data: bytes):
    return write_files(tmp_path, {"upload": data}) / "upload"


def tar_entry(name: str, kind: bytes, target: str = "") -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, target
    return member


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(zipped(FILES), id="zip"),
        pytest.param(zipped({name.replace("/", "\\"): v for name, v in FILES.items()}), id="powershell zip"),
        pytest.param(tarred({f"./{name}": value for name, value in FILES.items()}), id="tar"),
        pytest.param(
            tarred({f"PK/{name}": value for name, value in FILES.items()}), id="tar that starts like a zip"
        ),
        *(pytest.param(tarred(FILES, compression), id=compression) for compression in ("gz", "bz2", "xz")),
    ],
)
def test_an_archive_reads_like_its_folder_and_leaves_nothing_behind(data, tmp_path):
    with open_dataset(stored(tmp_path, data)) as dataset:
        assert (captions_of(dataset), dataset.problems) == (EXPECTED, [])
        assert (dataset.root / dataset.examples[0].image).is_file()

    assert not dataset.root.exists()


@pytest.mark.parametrize(
    ("raw", "problems"),
    [
        ("café".encode(), []),
        (unicodedata.normalize("NFD", "café").encode(), []),
        ("café".encode("cp437"), ["guessed_encoding"]),
    ],
)
def test_zip_names_are_read_without_the_utf8_flag(raw, problems, tmp_path):
    stand_in = "#" * len(raw)
    data = zipped({f"{stand_in}.jpg": PICTURE, "c.csv": "café.jpg,A cup"})

    with open_dataset(stored(tmp_path, data.replace(f"{stand_in}.jpg".encode(), raw + b".jpg"))) as dataset:
        assert (dataset.caption_count, [problem.code for problem in dataset.problems]) == (1, problems)


def test_a_tar_name_that_is_not_utf8_is_read_and_reported(tmp_path):
    name = "café.txt".encode("latin-1").decode(errors="surrogateescape")

    problems = unpack_archive(stored(tmp_path, tarred({name: "A cup"})), tmp_path / "set").listed

    assert (tmp_path / "set/café.txt").read_text() == "A cup"
    assert [(problem.code, problem.file) for problem in problems] == [("guessed_encoding", "café.txt")]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_entry_that_points_outside_is_listed_and_not_written(pack, tmp_path):
    names = ["../out.txt", "a/../../out.txt", "..\\out.txt", f"{tmp_path}/out.txt", "C:\\out.txt"]
    archive = stored(tmp_path, pack({**dict.fromkeys(names, "x"), **PAIR}))

    problems = unpack_archive(archive, tmp_path / "set").listed

    assert [(problem.code, problem.file) for problem in problems] == [
        ("outside_dataset", name) for name in names
    ]
    assert {path.name for path in tmp_path.rglob("*")} == {"upload", "set", *PAIR}


def test_entries_that_are_left_out_are_counted_past_the_listed_ones(tmp_path):
    outside = {f"../{number}.txt": "x" for number in range(250)}

    with open_dataset(stored(tmp_path, zipped({**outside, **PAIR}))) as dataset:
        assert (len(dataset.problems), dataset.problem_count) == (200, 250)


def test_only_hard_links_within_a_tar_are_unpacked(tmp_path):
    private = write_files(tmp_path, {"private.txt": "A secret"}) / "private.txt"
    extra = (
        tar_entry("copy.jpg", tarfile.LNKTYPE, "good.jpg"),
        tar_entry("copy.txt", tarfile.LNKTYPE, "good.txt"),
        tar_entry("hard.txt", tarfile.LNKTYPE, str(private)),
        tar_entry("soft.txt", tarfile.SYMTYPE, str(private)),
        tar_entry("pipe.txt", tarfile.FIFOTYPE),
    )

    with open_dataset(stored(tmp_path, tarred(PAIR, extra=extra))) as dataset:
        assert captions_of(dataset) == {"copy.jpg": ("A dog",), "good.jpg": ("A dog",)}
        assert problems_of(dataset) == [
            ("outside_dataset", f"{n}.txt", None) for n in ("hard", "soft", "pipe")
        ]


def test_a_link_in_a_zip_is_listed(tmp_path):
    archive = stored(tmp_path, zipped(PAIR))
    link = zipfile.ZipInfo("link.txt")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr(link, "../upload")

    with open_dataset(archive) as dataset:
        assert problems_of(dataset) == [("outside_dataset", "link.txt", None)]


def test_names_that_clash_or_cannot_be_stored_are_listed(tmp_path):
    files = {**PAIR, "./good.txt": "A pup", "good.jpg/a": "x", "n" * 300: "x", "d/" * 40 + "a": "x"}

    with open_dataset(stored(tmp_path, tarred(files))) as dataset:
        assert captions_of(dataset) == {"good.jpg": ("A pup",)}
        assert [problem.code for problem in dataset.problems] == ["duplicate_entry", *["bad_entry"] * 3]


def test_replacing_a_file_leaves_its_other_names_alone(tmp_path):
    write_files(tmp_path, {"set/good.txt": "Old"})
    (tmp_path / "snapshot.txt").hardlink_to(tmp_path / "set/good.txt")

    unpack_archive(stored(tmp_path, zipped(PAIR)), tmp_path / "set")

    assert [(tmp_path / name).read_text() for name in ("set/good.txt", "snapshot.txt")] == ["A dog", "Old"]


def with_password(data: bytes) -> bytes:
    flags = data.index(b"PK\1\2") + 8
    return data[:flags] + b"\1" + data[flags + 1 :]


TWO_NOTES = tarred({"a.txt": "A dog", "b.txt": "A cat"})
REFUSED = {
    "empty": (b"", "unsupported_format", "empty"),
    "table": (b"image,caption\n", "unsupported_format", "not an archive"),
    "7z": (b"7z\xbc\xaf\x27\x1c", "unsupported_format", "7-Zip"),
    "xlsx": (zipped({"xl/workbook.xml": ""}), "unsupported_format", "Excel"),
    "bzip2 zip": (zipped(PAIR, zipfile.ZIP_BZIP2), "unsupported_format", "bzip2"),
    "password": (with_password(zipped(PAIR)), "invalid_archive", "password"),
    "cut zip": (zipped(PAIR)[:-30], "invalid_archive", "incomplete"),
    "changed byte": (zipped(PAIR, zipfile.ZIP_STORED).replace(b"A dog", b"A hog"), "invalid_archive", "CRC"),
    "cut tar.gz": (tarred(PAIR, "gz")[:-40], "invalid_archive", "incomplete"),
    "tar cut between files": (TWO_NOTES[:1024], "invalid_archive", "incomplete"),
    "tar with a bad header": (TWO_NOTES.replace(b"b.txt", b"c.txt"), "invalid_archive", "damaged"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_unpacked_is_refused_with_the_cause(name, tmp_path):
    data, code, reason = REFUSED[name]

    with pytest.raises(GroupTalkError, match=reason) as caught:
        unpack_archive(stored(tmp_path, data), tmp_path / "set")

    assert caught.value.code == code
