"""The many spellings of train, dev and test."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from grouptalk.datasets.dataset import Split

_SPELLINGS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "restval", "trainval"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation", "eval"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WHOLE_NAME = re.compile(r"(?:images?[ _-])?([a-z]+)[ _-]?(?:\d{4}|set|images?|data)?")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@lru_cache(maxsize=256)
def split_named(value: str) -> Split | None:
    """The split that a cell or a folder's name means: `Validation`, `train2017`, `test_images`."""
    match = _WHOLE_NAME.fullmatch(unicodedata.normalize("NFKC", value[:50]).strip(" .").lower())
    return _SPELLINGS.get(match[1]) if match else None


@lru_cache(maxsize=256)
def split_of_folder(folder: str) -> Split | None:
    return next(filter(None, map(split_named, reversed(folder.split("/")))), None)


@lru_cache(maxsize=256)
def split_of_file(name: str) -> Split | None:
    """From `captions_val2017.json` or `Flickr_8k.devImages.txt`."""
    named = {_SPELLINGS[word.lower()] for word in _WORDS.findall(name) if word.lower() in _SPELLINGS}
    return named.pop() if len(named) == 1 else None


@lru_cache(maxsize=256)
def split_of_caption_file(path: str) -> Split | None:
    """By its name, or as in `train/metadata.csv`."""
    folder, _, name = path.rpartition("/")
    return split_of_file(name) or split_of_folder(folder)


def implied_splits(paths: Iterable[str]) -> dict[str, Split | None]:
    """The split that each path's names mean. A folder's path ends in a slash.

    The names beside it decide: `train/` is a split beside `test/`, and a category beside `bus/`.
    """
    steps = {path: list(_steps(path)) for path in paths}
    children: dict[str, dict[str, Split | None]] = defaultdict(dict)
    for parent, name in (step for path in steps.values() for step in path):
        children[parent][name] = split_named(name[:-1]) if name.endswith("/") else split_of_file(name)
    certainty = {parent: _certainty(list(splits.values())) for parent, splits in children.items()}

    def split_of(path: str) -> Split | None:
        named = [
            (parent, name) for parent, name in steps[path] if certainty[parent] and children[parent][name]
        ]
        if not named:
            return None
        parent, name = max(reversed(named), key=lambda step: certainty[step[0]])
        return children[parent][name]

    return {path: split_of(path) for path in steps}


def _steps(path: str) -> Iterator[tuple[str, str]]:
    return ((path[: name.start()], name[0]) for name in re.finditer("[^/]+/?", path))


def _certainty(siblings: list[Split | None]) -> int:
    """How surely the names in one folder that look like splits are that, from 0 to 2."""
    named = set(siblings) - {None}
    if len(named) > 1:
        return 2
    return siblings.count(None) <= ("train" not in named)  # `test/` may stand beside one `photos/`
