"""The picture that stands for a dataset in a list."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from grouptalk.datasets.files import has_image_suffix, list_files
from grouptalk.datasets.problems import ProblemLog
from grouptalk.errors import GroupTalkError, NotFound
from grouptalk.images import decode_image
from grouptalk.images.thumbnail import thumbnail
from grouptalk.limits import Limits

_TRIES = 10  # so that a dataset of broken files costs little


def dataset_thumbnail(parts: Iterable[Path], limits: Limits) -> bytes:
    """A JPEG of the first picture that decodes. It is drawn when asked for, so nothing is stored."""
    files = (part / name for part in parts for name in list_files(part, limits, ProblemLog()))
    for file in islice((file for file in files if has_image_suffix(file.name)), _TRIES):
        with suppress(GroupTalkError):
            return thumbnail(decode_image(file, limits=limits))
    raise NotFound("The dataset has no picture to show.", code="no_thumbnail")
