"""Each limit admits an input of just its size, and refuses one that is one larger."""

import gzip
import json
import subprocess
import sys
import tarfile
import zipfile

import pytest
from PIL import Image

from grouptalk.datasets import read_dataset
from grouptalk.datasets.archives import unpack_archive
from grouptalk.datasets.textfile import MAX_LINE_CHARS
from grouptalk.errors import LimitExceeded
from grouptalk.images import decode_image
from grouptalk.images.decode import MAX_SIDE
from grouptalk.limits import MIB, Limits
from tests.support.dataset_files import PICTURE, tarred, write_files, zipped
from tests.support.odd_images import cat, grey_panorama, jpeg_declaring, png_declaring, saved

NOTES = {"a.txt": "x" * 600, "b.txt": "x" * 400, "c.txt": ""}
SMALL = {"a.jpg": PICTURE, "a.txt": "A dog\nA pup\nA hound"}


def decoding(data):
    return lambda limits, folder: decode_image(data, limits=limits)


def decoding_file(data):
    return lambda limits, folder: decode_image(write_files(folder, {"a": data}) / "a", limits=limits)


def unpacking(data):
    return lambda limits, folder: unpack_archive(
        write_files(folder, {"a": data}) / "a", folder / "b", limits=limits
    )


def reading(files):
    return lambda limits, folder: read_dataset(write_files(folder, files), limits=limits)


EDGES = {
    "image bytes": ("max_image_bytes", len(saved(cat())), decoding(saved(cat()))),
    "image file": ("max_image_bytes", len(saved(cat())), decoding_file(saved(cat()))),
    "png pixels": ("max_pixels", 320 * 240, decoding(saved(cat(), "PNG"))),
    "pil pixels": ("max_pixels", 320 * 240, decoding(cat())),
    "reduced jpeg": ("max_pixels", 2000 * 2000 // 64, decoding(grey_panorama(2000, 2000))),
    "progressive": (
        "max_pixels",
        2000 * 2000 * 3 // 8,
        decoding(saved(cat().resize((2000, 2000)), progressive=True)),
    ),
    "jpeg pixels": ("max_jpeg_pixels", 320 * 240, decoding(saved(cat()))),
    "archive": ("max_archive_bytes", len(zipped(NOTES)), unpacking(zipped(NOTES))),
    "unpacked zip": ("max_unpacked_bytes", 1000, unpacking(zipped(NOTES))),
    "unpacked tar": ("max_unpacked_bytes", 1000, unpacking(tarred(NOTES, "gz"))),
    "zip entries": ("max_entries", 3, unpacking(zipped(NOTES))),
    "tar entries": ("max_entries", 3, unpacking(tarred(NOTES))),
    "implied folders": ("max_entries", 4, unpacking(zipped({"a/b/c/d.txt": ""}))),
    "folder entries": ("max_entries", 2, reading(SMALL)),
    "captions": ("max_captions", 3, reading(SMALL)),
}


@pytest.mark.parametrize("name", EDGES)
def test_a_limit_holds_at_its_edge(name, tmp_path):
    limit, size, run = EDGES[name]

    run(Limits(**{limit: size}), tmp_path / "below")
    with pytest.raises(LimitExceeded, match=f"GROUPTALK_{limit.upper()}"):
        run(Limits(**{limit: size - 1}), tmp_path / "above")


def test_the_compression_ratio_holds_at_its_edge(tmp_path):
    size = 64 * MIB + 1
    data = zipped({"blank.bmp": bytes(size)})
    ratio = -(-size // len(data))

    unpacking(data)(Limits(max_compression_ratio=ratio), tmp_path)
    (tmp_path / "b/blank.bmp").unlink()
    with pytest.raises(LimitExceeded, match="GROUPTALK_MAX_COMPRESSION_RATIO"):
        unpacking(data)(Limits(max_compression_ratio=ratio - 1), tmp_path)


def test_the_longest_side_holds_at_its_edge():
    assert decode_image(saved(Image.new("L", (MAX_SIDE, 1)), "PNG")).width == MAX_SIDE
    with pytest.raises(LimitExceeded, match="side"):
        decode_image(png_declaring(MAX_SIDE + 1, 1))


def nested(depth: int) -> str:
    return '{"file_name": "a.jpg", "text": "A cat", "extra": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


@pytest.mark.parametrize(
    ("name", "text", "edge", "code"),
    [
        ("c.csv", lambda size: f"a.jpg,{('Café-' * size)[:size]}", 1000, "caption_too_long"),
        ("c.csv", lambda size: "a.jpg,A cat".ljust(size), MAX_LINE_CHARS, "unreadable_file"),
        ("c.jsonl", nested, 32, "too_large"),
        ("c.json", lambda depth: f"[{nested(depth - 1)}]", 32, "too_large"),
    ],
)
def test_a_limit_on_one_row_makes_a_problem_of_that_row(name, text, edge, code, tmp_path):
    below = read_dataset(write_files(tmp_path, {**SMALL, name: text(edge)}))
    above = read_dataset(write_files(tmp_path, {name: text(edge + 1)}))

    assert (below.caption_count, below.problems) == (4, [])
    assert (above.caption_count, [problem.code for problem in above.problems]) == (3, [code])


def test_limits_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("GROUPTALK_MAX_IMAGE_BYTES", "2MiB")

    assert Limits().max_image_bytes == 2 * MIB


CAPPED = """
import json, pathlib, resource, sys
from grouptalk.datasets import open_dataset
from grouptalk.errors import GroupTalkError
from grouptalk.images import decode_image

def outcome(path):
    try:
        if path.suffix in (".png", ".jpg"):
            return f"width {decode_image(path).width}"
        with open_dataset(path) as dataset:
            return dataset.problems[0].message
    except GroupTalkError as error:
        return error.message

used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
print(json.dumps({path.name: outcome(path) for path in pathlib.Path(sys.argv[1]).iterdir()}))
"""


PEAK = """
import pathlib, re, sys
from grouptalk.images import decode_image

def peak_after(path):
    decode_image(path)
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

print(-peak_after(sys.argv[1]) + peak_after(sys.argv[2]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_a_webp_takes_the_documented_memory(tmp_path):
    files = {f"{side}.webp": saved(Image.new("RGB", (side, side)), "WEBP", method=0) for side in (16, 3000)}
    write_files(tmp_path, files)

    grown = int(subprocess.check_output([sys.executable, "-c", PEAK, *files], cwd=tmp_path))

    assert 3 < grown / 3000**2 < 9


def gzip_bomb(start: bytes, filler: bytes) -> bytes:
    """About 1 GiB, as gzip members that are read as one stream."""
    return gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * 1024


def tar_bomb(kind: bytes) -> bytes:
    member = tarfile.TarInfo("big")
    member.type, member.size = kind, 1024 * MIB
    return gzip_bomb(member.tobuf(), b"\0")


def zip_bomb() -> bytes:
    data = zipped({"big": "x"}, zipfile.ZIP_STORED)
    size = data.index(b"PK\1\2") + 24
    return data[:size] + (4000 * MIB).to_bytes(4, "little") + data[size + 4 :]


def crowded_zip(entries: int) -> bytes:
    """The count at its end says one entry."""
    data = zipped({"a": ""})
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    directory = data[start:end] * entries
    return (
        data[:start]
        + directory
        + data[end : end + 12]
        + len(directory).to_bytes(4, "little")
        + data[end + 16 :]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_bombs_are_refused_and_a_panorama_is_read_under_a_cap_on_memory_and_time(tmp_path):
    cases = {
        "panorama.jpg": (grey_panorama(40_000, 5000), "width 40000"),
        "pixels.png": (png_declaring(100_000, 100_000), "GROUPTALK_MAX_PIXELS"),
        "strip.png": (png_declaring(1, 70_000_000), "side"),
        "progressive.jpg": (jpeg_declaring(20_000, 20_000, progressive=True), "progressive"),
        "size.zip": (zip_bomb(), "GROUPTALK_MAX_COMPRESSION_RATIO"),
        "entries.zip": (crowded_zip(600_000), "GROUPTALK_MAX_ENTRIES"),
        "size.tgz": (tar_bomb(tarfile.REGTYPE), "GROUPTALK_MAX_COMPRESSION_RATIO"),
        "header.tgz": (tar_bomb(tarfile.XHDTYPE), "header is too long"),
        "line/c.csv.gz": (gzip_bomb(b"a.jpg,", b"x"), "characters"),
        "blank/c.csv.gz": (gzip_bomb(b"", b"\n"), "GROUPTALK_MAX_COMPRESSION_RATIO"),
        "string/c.json.gz": (gzip_bomb(b'["', b"x"), "characters"),
        "depth/c.json.gz": (gzip_bomb(b"", b"["), "GROUPTALK_MAX_JSON_DEPTH"),
        "record/c.json.gz": (gzip_bomb(b'[{"a": [', b"0,"), "too large"),
    }
    write_files(tmp_path, {name: data for name, (data, _) in cases.items()})

    run = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True, timeout=600
    )

    assert run.returncode == 0, run.stderr
    outcomes = json.loads(run.stdout)
    for name, (_, expected) in cases.items():
        assert expected in outcomes[name.partition("/")[0]], name
