"""Captions in a file beside each photo."""

import sys
from collections import defaultdict
from pathlib import Path

from grouptalk.datasets.charsets import decode
from grouptalk.errors import Conflict
from grouptalk.results import CaptionResult
from grouptalk_cli.captioning.photos import is_photo
from grouptalk_cli.captioning.xmp import Xmp
from grouptalk_cli.files import read_if_present, replacing

_IGNORES_CASE = sys.platform in ("darwin", "win32")


def sidecar_output(ending: str) -> "XmpSidecars | TextSidecars":
    return XmpSidecars(keep_ending=ending == ".ext.xmp") if ending.endswith(".xmp") else TextSidecars(ending)


class TextSidecars:
    """`photo.txt`, a caption per line, as taggui and kohya read it."""

    def __init__(self, ending: str) -> None:
        self._ending = ending
        self._neighbours = _Neighbours()

    def has_caption(self, photo: Path) -> bool:
        content = read_if_present(self._neighbours.own_sidecar(photo, self._ending, "Rename one of them."))
        decoded = decode(content)
        return decoded is None or bool(decoded.text.strip())

    def write(self, photo: Path, result: CaptionResult) -> None:
        with replacing(photo.with_suffix(self._ending)) as file:
            file.write("\n".join(caption.text for caption in result.captions).encode())


class XmpSidecars:
    """Photo managers differ on the name: `photo.xmp` or `photo.jpg.xmp`. One that exists is used."""

    def __init__(self, *, keep_ending: bool) -> None:
        self._keep_ending = keep_ending
        self._neighbours = _Neighbours()

    def has_caption(self, photo: Path) -> bool:
        # A new description must not hide one that a person wrote under the other name.
        paths = {self._path(photo), *_existing(photo.with_suffix(".xmp"))}
        return any(_read_xmp(path).has_description for path in paths)

    def write(self, photo: Path, result: CaptionResult) -> None:
        path = self._path(photo)
        with replacing(path) as file:
            file.write(_read_xmp(path).with_description(result.captions[0].text))

    def _path(self, photo: Path) -> Path:
        path = photo.with_name(f"{photo.name}.xmp")
        if not self._keep_ending and not _existing(path):
            path = self._neighbours.own_sidecar(
                photo, ".xmp", "Rename one of them, or use --sidecar .ext.xmp."
            )
        return (_existing(path) or [path])[0]


def _existing(xmp: Path) -> list[Path]:
    return [path for path in (xmp, xmp.with_suffix(".XMP")) if path.exists()]


def _read_xmp(path: Path) -> Xmp:
    return Xmp(read_if_present(path), path.name)


class _Neighbours:
    """Which photos of a folder have one stem, such as `a.jpg` and `a.png`. Each folder is listed once."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, dict[str, list[str]]] = {}

    def own_sidecar(self, photo: Path, ending: str, remedy: str) -> Path:
        if photo.parent not in self._by_folder:
            by_stem = defaultdict(list)
            for path in filter(is_photo, photo.parent.iterdir()):
                by_stem[_stem(path)].append(path.name)
            self._by_folder[photo.parent] = by_stem
        sidecar = photo.with_suffix(ending)
        if len(names := {photo.name, *self._by_folder[photo.parent][_stem(photo)]}) > 1:
            message = f"{' and '.join(sorted(names))} would share {sidecar.name}. {remedy}"
            raise Conflict(message, code="shared_sidecar")
        if sidecar == photo:
            raise Conflict(
                f"The file would be its own sidecar. Give it a photo's ending in place of {ending}."
            )
        return sidecar


def _stem(path: Path) -> str:
    return path.stem.casefold() if _IGNORES_CASE else path.stem
