"""Writes small datasets and archives."""

import io
import json
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

PICTURE = object()  # in place of a file's contents: a picture that no other name has


def picture(name: str, size: int = 48) -> bytes:
    colours = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(colours).resize((size, size)).save(file, "JPEG")
    return file.getvalue()


def contents(name: str, value: object) -> bytes:
    return picture(name) if value is PICTURE else value.encode() if isinstance(value, str) else value


def write_files(folder: Path, files: dict[str, object]) -> Path:
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents(name, value))
    return folder


def json_lines(*records: object) -> str:
    return "\n".join(map(json.dumps, records))


def zipped(files: dict[str, object], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, value in files.items():
            archive.writestr(name, contents(name, value))
    return file.getvalue()


def tarred(files: dict[str, object], compression: str = "", extra: tuple[tarfile.TarInfo, ...] = ()) -> bytes:
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, value in files.items():
            member, data = tarfile.TarInfo(name), contents(name, value)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        for member in extra:
            archive.addfile(member)
    return file.getvalue()


def captions_of(dataset) -> dict[str, tuple[str, ...]]:
    """By the image's file name, without its folders."""
    return {example.image.rpartition("/")[2]: example.captions for example in dataset.examples}


def problems_of(dataset) -> list[tuple[str, str, int | None]]:
    return [(problem.code, problem.file, problem.line) for problem in dataset.problems]
