"""What every reader takes and gives."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from grouptalk.datasets.files import FileIndex, has_image_suffix, is_url
from grouptalk.datasets.problems import ProblemLog, quoted
from grouptalk.datasets.textfile import TextFile
from grouptalk.limits import Limits

CAPTION_NUMBER = re.compile(r"#\d+$")  # Flickr8k's `name.jpg#0`


@dataclass(slots=True)
class Row:
    line: int | None
    image: str  # as the file names it
    captions: Sequence[str]  # empty when the file only gives the image a split or a group
    split: str = ""
    group: str = ""
    id: str = ""
    numbered: bool = False  # the file numbers its captions, so an equal one is another person's
    fault: str = ""  # why its text is no caption, where only the reader can tell


class CaptionFile:
    """A file that is being read, and what its reader needs to know of the dataset."""

    def __init__(
        self, name: str, files: FileIndex, problems: ProblemLog, limits: Limits, caption_column: str | None
    ) -> None:
        self.name = name
        self.folder = posixpath.dirname(name)
        self.text = TextFile(files.root / name, limits)
        self.limits = limits
        self.caption_column = caption_column
        self.layout = "table"  # a reader that finds out more says so here
        self.is_doubtful = False  # its text may be something else than captions: credits, notes, results
        self.why_unused = ""  # for when it gives no row
        self.has_problems = False
        self._files = files
        self._problems = problems

    def report(self, code: str, line: int | None, message: str) -> None:
        self.has_problems = True
        self._problems.add(code, self.name, line, message)

    def image_likeness(self, cell: str) -> int:
        """How surely `cell` names an image: 1 is a URL, 2 a bare stem, 3 a file name, 4 one that exists."""
        name = CAPTION_NUMBER.sub("", cell)
        if is_url(name):
            return 1
        known = self._files.knows(name, self.folder)
        return 3 + known if has_image_suffix(name) else 2 * known


def only_an_answer(question: str, column: str) -> str:
    """A row's `fault`."""
    return (
        f"answers {quoted(question)}, which asks for no description. "
        f"If the answers are captions, pick them with --caption-column {column}."
    )


def check_caption_count(count: int, limits: Limits) -> None:
    limits.check("max_captions", count, "The dataset has too many captions", "Leave some out")
