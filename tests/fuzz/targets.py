"""What the fuzzer calls, and the files that it starts from."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from grouptalk.datasets import read_dataset
from grouptalk.datasets.archives import unpack_archive
from grouptalk.errors import GroupTalkError
from grouptalk.images import decode_image
from grouptalk.limits import Limits
from tests.support.dataset_files import contents, picture, tarred, write_files, zipped
from tests.support.dataset_forms import EXPECTED, JSON_FILES, TABLES
from tests.support.odd_images import cat, saved
from tests.support.rare_images import raw_file

LIMITS = Limits(max_pixels=1_000_000, max_jpeg_pixels=4_000_000, max_unpacked_bytes=1_000_000)
IMAGES = {name: picture(name, 16) for name in EXPECTED}
CAPTION_FILES = ("c.csv", "c.json", "c.jsonl", "a.txt", "train.txt", "a.json")


def read_image(data: bytes) -> None:
    with suppress(GroupTalkError):
        assert decode_image(data, limits=LIMITS).pixels.shape == (224, 224, 3)


def read_captions(data: bytes) -> None:
    """The first byte picks the file's name."""
    name = CAPTION_FILES[sum(data[:1]) % len(CAPTION_FILES)]
    with TemporaryDirectory() as folder, suppress(GroupTalkError):
        dataset = read_dataset(write_files(Path(folder), {**IMAGES, name: data[1:]}), limits=LIMITS)
        for example in dataset.examples:
            assert example.image in IMAGES
            assert all(caption.encode().strip() for caption in example.captions)
        assert all(problem.message.isprintable() for problem in dataset.problems)


def read_archive(data: bytes) -> None:
    with TemporaryDirectory() as name:
        folder = write_files(Path(name), {"archive": data})
        with suppress(GroupTalkError):
            unpack_archive(folder / "archive", folder / "unpacked", limits=LIMITS)
        assert {path.name for path in folder.iterdir()} == {"archive", "unpacked"}
        assert not any(path.is_symlink() for path in folder.rglob("*"))


def image_seeds() -> Iterator[bytes]:
    small = cat().resize((24, 20))
    exif = small.getexif()
    exif[0x0112] = 6
    yield saved(small, progressive=True)
    yield raw_file(small)
    for format in ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF", "HEIF"):
        yield saved(small, format, exif=exif.tobytes())
    for mode in ("1", "P", "LA", "RGBA", "I;16", "F", "CMYK"):
        yield saved(small.convert("L").convert(mode), "TIFF" if mode in ("F", "CMYK") else "PNG")


def caption_seeds() -> Iterator[bytes]:
    yield from (b"\0" + contents(name, table) for name, table in TABLES.items())
    yield from (b"\1" + contents(name, text) for name, text in JSON_FILES.items())
    yield from (
        b"\2" + JSON_FILES["metadata.jsonl"].encode(),
        b"\3A dog\n",
        b"\4a.jpg\n",
        b'\5{"caption": "Hi"}',
    )


def archive_seeds() -> Iterator[bytes]:
    files = {"set/é.txt": "A dog " * 9, "../b": "x", "set/" + "n" * 120: ""}
    yield from (zipped(files), zipped(files, zipfile.ZIP_STORED), tarred(files)[:6144])
    yield from (tarred(files, compression) for compression in ("gz", "bz2", "xz"))


TARGETS = {
    "image": (read_image, image_seeds),
    "dataset": (read_captions, caption_seeds),
    "archive": (read_archive, archive_seeds),
}
