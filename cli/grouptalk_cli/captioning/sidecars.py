"""Captions in a file beside each photo."""

import sys
from collections import defaultdict
from pathlib import Path

from grouptalk.datasets.charsets import decode
from grouptalk.datasets.files import CAPTION_SUFFIXES
from grouptalk.errors import Conflict, InvalidInput
from grouptalk.images.formats import SOURCE_SUFFIXES
from grouptalk.results import CaptionResult
from grouptalk_cli.captioning.embedded import read_embedded
from grouptalk_cli.captioning.keywords import tag_line
from grouptalk_cli.captioning.photos import is_photo
from grouptalk_cli.captioning.xmp import Xmp
from grouptalk_cli.files import read_if_present, replacing

_IGNORES_CASE = sys.platform in ("darwin", "win32")
# How another file is developed and turned, which its sidecar must not pass on to a JPEG.
_EDITS = ("crs:", "darktable:", "tiff:", "dc:format", "photoshop:SidecarForExtension")


def sidecar_outputs(ending: str, *, keywords: bool) -> "list[XmpSidecars | TextSidecars]":
    if not ending.endswith(".xmp"):
        # As kohya's scripts have it: tags in `.txt`, and sentences in `.caption`.
        return [TextSidecars(ending, as_tags=keywords and ending == ".txt")]
    kinds = (XmpSidecars, XmpKeywords) if keywords else (XmpSidecars,)
    return [kind(keep_ending=ending == ".ext.xmp") for kind in kinds]


class TextSidecars:
    """`photo.txt`, with the best caption on its first line, or with a line of keywords."""

    joins_dataset = True

    def __init__(self, ending: str, *, as_tags: bool) -> None:
        self._ending = ending
        self._as_tags = as_tags
        self._namesakes = _Namesakes()

    def has_caption(self, photo: Path) -> bool:
        sidecar = photo.with_suffix(self._ending)
        owners = self._owners(photo)
        if photo not in owners:
            return True  # in its export's sidecar
        if len(owners) > 1:
            names = " and ".join(sorted(path.name for path in owners))
            raise Conflict(f"{names} would share {sidecar.name}. Rename one of them.", code="shared_sidecar")
        if sidecar == photo:
            raise Conflict(
                f"The file would be its own sidecar. Give it a photo's ending in place of {self._ending}."
            )
        decoded = decode(read_if_present(sidecar))
        return decoded is None or bool(decoded.text.strip())

    def write(self, photo: Path, result: CaptionResult) -> None:
        if photo not in self._owners(photo):
            return
        sidecar = photo.with_suffix(self._ending)
        decoded = decode(read_if_present(sidecar))
        if decoded is None or decoded.is_guess:
            message = f"{sidecar.name} is not UTF-8. It was left as it is: save it as UTF-8, or remove it."
            raise InvalidInput(message, code="unreadable_sidecar")
        lines = [caption.text for caption in result.captions]
        if self._as_tags and result.keywords:  # without any, the caption is the one tag
            lines = [tag_line(result.keywords)]
        with replacing(sidecar) as file:
            file.write("\n".join(lines).encode())

    def _owners(self, photo: Path) -> list[Path]:
        namesakes = [photo, *filter(is_photo, self._namesakes.of(photo))]
        return [path for path in namesakes if path.suffix.lower() not in SOURCE_SUFFIXES] or namesakes


class XmpSidecars:
    """Immich lays `photo.jpg.xmp`, or else `photo.xmp`, over the photo's own metadata. So a description in
    any of the three is a caption, and a new sidecar starts from what it will cover."""

    joins_dataset = True

    def __init__(self, *, keep_ending: bool) -> None:
        self._keep_ending = keep_ending
        self._namesakes = _Namesakes()

    def has_caption(self, photo: Path) -> bool:
        sidecars = [_read_xmp(path) for path in _xmp_paths(photo)]
        embedded = read_embedded(photo)
        return embedded.has_description or any(xmp.has_description(embedded.camera) for xmp in sidecars)

    def write(self, photo: Path, result: CaptionResult) -> None:
        long, short = _xmp_paths(photo)
        # Beside a raw file, a video or another photo of the same name, `photo.xmp` would be theirs too.
        is_shared = any(path.suffix.lower() not in CAPTION_SUFFIXES for path in self._namesakes.of(photo))
        path = long if self._keep_ending or is_shared or long.exists() else short
        if path == short and is_shared:
            raise Conflict(
                f"{short.name} would be another file's sidecar too. Give this photo its ending.",
                code="shared_sidecar",
            )
        xmp = _read_xmp(path)
        if xmp.is_new:
            covered = _read_xmp(short)
            made_for = [f".{ending.lower()}" for ending in covered.texts("photoshop:SidecarForExtension")]
            if is_shared and photo.suffix.lower() not in made_for:
                covered.remove(*_EDITS)
            xmp.inherit(covered)
            xmp.inherit(read_embedded(photo).xmp)
        self._fill(xmp, photo, result)
        with replacing(path) as file:
            file.write(xmp.encode())

    def _fill(self, xmp: Xmp, photo: Path, result: CaptionResult) -> None:
        xmp.describe(result.captions[0].text)


class XmpKeywords(XmpSidecars):
    """An output of its own, so that a photo which has a caption gets keywords all the same."""

    joins_dataset = False

    def has_caption(self, photo: Path) -> bool:
        packets = [*map(_read_xmp, _xmp_paths(photo)), read_embedded(photo).xmp]
        return any(xmp.has_model_keywords() for xmp in packets)

    def _fill(self, xmp: Xmp, photo: Path, result: CaptionResult) -> None:
        xmp.set_model_keywords(result.keywords or [], read_embedded(photo).xmp)


def _xmp_paths(photo: Path) -> list[Path]:
    """`photo.jpg.xmp` and `photo.xmp`, or `.XMP` where only that exists."""
    if photo.suffix.lower() == ".xmp":
        raise Conflict("The file would be its own sidecar. Give it a photo's ending in place of .xmp.")
    paths = (photo.with_name(f"{photo.name}.xmp"), photo.with_suffix(".xmp"))
    return [next(filter(Path.exists, (path, path.with_suffix(".XMP"))), path) for path in paths]


def _read_xmp(path: Path) -> Xmp:
    return Xmp(read_if_present(path), path.name)


class _Namesakes:
    """The other files with a photo's stem, such as `a.NEF` for `a.jpg`. Each folder is listed once."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, dict[str, list[Path]]] = {}

    def of(self, photo: Path) -> list[Path]:
        if photo.parent not in self._by_folder:
            by_stem = defaultdict(list)
            for path in photo.parent.iterdir():
                by_stem[_folded(path.stem)].append(path)
            self._by_folder[photo.parent] = by_stem
        paths = self._by_folder[photo.parent][_folded(photo.stem)]
        return [path for path in paths if _folded(path.name) != _folded(photo.name) and not path.is_dir()]


def _folded(name: str) -> str:
    return name.casefold() if _IGNORES_CASE else name
