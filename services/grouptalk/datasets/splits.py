"""The many spellings of train, dev and test."""

import re
import unicodedata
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
def split_of_caption_file(path: str) -> Split | None:
    """From `captions_val2017.json`, `Flickr_8k.devImages.txt` or `train/metadata.csv`."""
    folder, _, name = path.rpartition("/")
    named = {_SPELLINGS[word.lower()] for word in _WORDS.findall(name) if word.lower() in _SPELLINGS}
    return named.pop() if len(named) == 1 else split_of_folder(folder)
