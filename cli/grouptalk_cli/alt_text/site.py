"""A site's folder: its pages, and the files that their addresses stand for. Nothing outside it is read."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from grouptalk.datasets.foreign import is_foreign
from grouptalk.errors import GroupTalkError, NotFound, UnreadableImage
from grouptalk_cli.alt_text.markup import Gap
from grouptalk_cli.alt_text.pages import PAGE_SUFFIXES
from grouptalk_cli.alt_text.templates import TEMPLATE
from grouptalk_cli.captioning.photos import is_photo
from grouptalk_cli.files import absolute

_OTHERS_CODE = ("vendor", "_vendor", "bower_components")
_SERVED_AS_ROOT = (".", "static", "public")  # the last two by Hugo, Docusaurus, Astro and their like


class Left(GroupTalkError):
    """A picture is left without alt text on purpose, which is no failure."""


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder = folder  # as it was typed, for messages
        self.root = folder.resolve()
        self.passed_over: set[Path] = set()

    def pages(self, on_error: Callable[[OSError], None]) -> Iterator[Path]:
        """From the root. Links are not followed: what they lead to inside the site is found in its place."""
        for folder, subfolders, names in os.walk(self.root, onerror=on_error):
            subfolders[:] = [name for name in sorted(subfolders) if self._is_own(Path(folder, name))]
            for path in (Path(folder, name) for name in sorted(names)):
                if path.suffix.lower() in PAGE_SUFFIXES and self._is_own(path) and path.is_file():
                    yield path.relative_to(self.root)

    def picture(self, page: Path, gap: Gap) -> Path:
        """The first of the gap's files that is there. Raises what is wrong with the first, if none is."""
        if gap.has_template_attributes:
            raise Left("A template writes this picture's attributes.")
        errors = []
        for address in gap.addresses:
            try:
                return self._file(page, gap.base, address)
            except GroupTalkError as error:
                errors.append(error)
        raise errors[0] if errors else Left("The picture has no address, or gets it from a script.")

    def _is_own(self, path: Path) -> bool:
        if path.name.startswith("."):
            return False
        is_others = is_foreign(path) or path.name in _OTHERS_CODE
        if is_others or not Path(os.path.realpath(path)).is_relative_to(self.root):
            self.passed_over.add(self.folder / path.relative_to(self.root))
            return False
        return not path.is_symlink()

    def _file(self, page: Path, base: str, address: str) -> Path:
        path = _path_of(address)
        if not path.startswith("/"):
            base = _path_of(base)
            path = base[: base.rfind("/") + 1] + path
        starts = _SERVED_AS_ROOT if path.startswith("/") else [page.parent]
        for start in starts:
            file = Path(os.path.realpath(absolute(self.root / start / path.lstrip("/"))))
            if not file.is_relative_to(self.root):
                raise Left(f"{path} leads out of the site's folder.")
            if os.path.isfile(file):  # noqa: PTH113  (Path.is_file raises on a name that is too long)
                if not is_photo(file):  # and so is not sent to a server
                    raise UnreadableImage(f"{path} is no picture that GroupTalk reads.")
                return file
        raise NotFound(f"{path} was not found.")


def _is_on_site(address: str) -> bool:
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    return not (parts.scheme or parts.netloc)


def _path_of(address: str) -> str:
    """Without its query and fragment. Browsers take a backslash for a slash."""
    address = address.replace("\\", "/")
    if address.lower().startswith("data:"):
        raise Left("The picture is part of the page, and no file.")
    if not _is_on_site(address):
        raise Left(f"{address.replace(TEMPLATE, '...')} is elsewhere, and nothing is fetched.")
    path = unquote(urlsplit(address).path, errors="surrogateescape")
    if TEMPLATE in path:
        raise Left("A template writes this picture's address.")
    return path.replace("\0", "%00")
