"""Which columns of a table, or keys of a record, hold the image, the captions, the split and the group."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from grouptalk.datasets.files import is_url
from grouptalk.datasets.not_captions import asks_for_something_else, is_question
from grouptalk.datasets.problems import quoted
from grouptalk.datasets.rows import CAPTION_NUMBER, CaptionFile, Row, only_an_answer
from grouptalk.datasets.splits import split_named
from grouptalk.errors import InvalidDataset

# Names are compared in lower case, without spaces and punctuation.
_IMAGE = re.compile(r"(?:image|img|photo|picture|pic|file)(?:file)?(?:name|path|id|url|src)?s?|path|url")
_ROLES = {  # the earlier name wins
    "split": ("split", "subset", "partition"),
    "group": ("group", "groupid", "groupname"),
    "id": ("cocoid", "imageid", "imgid", "id"),
    "number": ("commentnumber", "captionnumber", "captionid", "sentid", "annotationid"),
}
# The first rank that has a column wins. A column of sentences under any other name is in the last one.
_CAPTION_RANKS = (
    re.compile(r".*caption.*"),
    re.compile(r"(?:text|sentence)s?"),
    re.compile(r".*description|desc|title|comments?|alt|alttext|prompt|raw"),
)
_QUESTION = re.compile(r"question|instruction|query|prompt|prefix|input|user|human")
_ANSWER = re.compile(r"answers?|response|output|completion|suffix|assistant")
_BOX = re.compile(r"[xy](?:min|max|cent[er]+|[12])?|[wh]|width|height|left|top|right|bottom|bbox.*")
_ABOUT_THE_FILE = re.compile(
    r"(?:author|artist|creator|photographer|owner|camera)(?:name)?|credits?|attribution|copyright|rights"
    r"|licen[cs]e(?:name)?|source|date(?:time|taken)?|negativeprompt"
)
_HOW_TO_PICK = "Pick one with --caption-column, or with `caption_column` over HTTP."
_SERIAL = re.compile(r"[ _.#-]*\d+$|[ _-][a-z]$")


class UnclearColumns(InvalidDataset):
    code = "ambiguous_caption_column"


@dataclass(frozen=True)
class Columns:
    """Positions in a row."""

    image: int
    captions: tuple[int, ...]
    split: int | None = None
    group: int | None = None
    id: int | None = None
    number: int | None = None  # of the caption among its image's
    question: int | None = None  # that the captions answer
    answer_name: str = ""

    def row(self, line: int, cells: Sequence[str], captions: Sequence[str]) -> Row:
        image, split, group, image_id, question = (
            cells[at] if at is not None and at < len(cells) else ""
            for at in (self.image, self.split, self.group, self.id, self.question)
        )
        image, numbered = CAPTION_NUMBER.subn("", image)
        fault = (
            only_an_answer(question, self.answer_name)
            if question and asks_for_something_else(question)
            else ""
        )
        is_numbered = bool(numbered) or self.number is not None
        return Row(line, image, captions, split, group, image_id, is_numbered, fault)


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:100].lower())


def _family(name: str) -> str:
    """`caption_1` and `Caption 2` are of one family."""
    return _plain(_SERIAL.sub("", name[:100].lower()))


def is_image_name(name: str) -> bool:
    return bool(_IMAGE.fullmatch(_plain(name)))


def is_caption_name(name: str) -> bool:
    return any(rank.fullmatch(_family(name)) for rank in _CAPTION_RANKS)


def has_question_and_answer(names: Sequence[str]) -> bool:
    return all(any(role.fullmatch(_family(name)) for name in names) for role in (_QUESTION, _ANSWER))


def choose_columns(
    file: CaptionFile,
    names: Sequence[str],
    sample: Sequence[Sequence[str]],
    captions: list[int] | None = None,
) -> Columns | None:
    """Judge by the names (empty without a header) and some rows. None if no column has images."""
    values = [[row[at] for row in sample if at < len(row) and row[at]] for at in range(len(names))]
    likeness = [_image_likeness(file, name, cells) for name, cells in zip(names, values, strict=True)]
    if not any(likeness):
        return None
    image = likeness.index(max(likeness))
    positions = {_plain(name): at for at, name in enumerate(names)}
    roles = {
        role: next((positions[n] for n in usual if n in positions), None) for role, usual in _ROLES.items()
    }
    if not any(names):
        splits = (
            at for at, cells in enumerate(values) if len(names) > 2 and cells and all(map(split_named, cells))
        )
        roles["split"] = next(splits, None)
    free = [at for at in range(len(names)) if at != image and at not in roles.values()]
    if file.caption_column:
        captions = _requested(file.caption_column, names) if captions is None else captions
        return Columns(image, tuple(captions), **roles)  # type: ignore[arg-type]
    answers = [at for at in free if _ANSWER.fullmatch(_family(names[at]))]
    questions = [
        at
        for at in free
        if answers
        and at not in answers
        and (_QUESTION.fullmatch(_family(names[at])) or _share(values[at], is_question) > 0.5)
    ]
    if captions is None:
        free = [at for at in free if at not in questions and not _ABOUT_THE_FILE.fullmatch(_plain(names[at]))]
        captions = _guess_captions(file, names, values, free, answers if questions else [])
    columns = Columns(image, tuple(captions), **roles)  # type: ignore[arg-type]
    if questions and captions and captions[0] in answers:
        return replace(columns, question=questions[0], answer_name=names[captions[0]])
    return columns


def _image_likeness(file: CaptionFile, name: str, cells: list[str]) -> float:
    scores = list(map(file.image_likeness, cells))
    if is_image_name(name):
        return sum(scores) + len(cells) / 2 + 0.5
    total = sum(score for score in scores if score >= 3 or not is_caption_name(name))  # `dog` for `dog.jpg`
    return total + 0.25 * (total and _plain(name) == "id")  # a class's number can match a file's too


def _requested(request: str, names: Sequence[str]) -> list[int]:
    """By name, or by number from 1; several are separated by commas."""
    labels = {str(at + 1): at for at in range(len(names))} | {
        name.lower(): at for at, name in enumerate(names)
    }
    wanted = [request.lower()] if request.lower() in labels else request.lower().split(",")
    if not all(name.strip() in labels for name in wanted):
        message = (
            f"There is no column {quoted(request)}. The columns are {_listed(names, range(len(names)))}."
        )
        raise UnclearColumns(message, code="unknown_caption_column", param="caption_column")
    return [labels[name.strip()] for name in wanted]


def _guess_captions(
    file: CaptionFile, names: Sequence[str], values: list[list[str]], free: list[int], answers: list[int]
) -> list[int]:
    worded = [at for at in free if _share(values[at], lambda cell: _is_wording(file, cell)) > 0.5]
    prose = [at for at in worded if _share(values[at], lambda cell: cell.count(" ") >= 2) >= 0.5]
    numeric = [at for at in free if _share(values[at], lambda cell: cell.replace(".", "").isdigit()) == 1]
    if sum(not names[at] or bool(_BOX.fullmatch(_plain(names[at]))) for at in numeric) >= 4:
        worded = prose  # the names of the boxes' classes are no captions
    if not any(names):
        if len({any(" " in cell for cell in values[at]) for at in worded}) > 1:  # sentences beside labels
            raise _rivals(names, worded)
        return worded or free[:1] * (len(names) == 2)
    ranks = [[at for at in free if rank.fullmatch(_family(names[at]))] for rank in _CAPTION_RANKS]
    # `caption_length` and `caption_source` say something about a caption, and are none.
    ranks[0] = [at for at in ranks[0] if _family(names[at]) in ("caption", "captions") or at in prose] or [
        at for at in ranks[0] if at in worded
    ]
    sentences = [at for at in prose if _plain(names[at]) != "keywords"]  # `caption --keywords` adds that one
    ranks[-1] = sorted({*ranks[-1], *sentences}) or prose
    candidates = next(filter(None, [*ranks[:-1], answers, ranks[-1], worded]), [])
    if len({_family(names[at]) for at in candidates} - {""}) > 1:
        raise _rivals(names, candidates)
    return candidates


def _rivals(names: Sequence[str], positions: list[int]) -> UnclearColumns:
    message = f"Several columns could be the caption: {_listed(names, positions)}. {_HOW_TO_PICK}"
    return UnclearColumns(message, param="caption_column")


def no_caption_key(keys: Sequence[str]) -> UnclearColumns:
    message = f"No key is named like a caption: {_listed(keys, range(len(keys)))}. {_HOW_TO_PICK}"
    return UnclearColumns(message, code="unknown_caption_column", param="caption_column")


def _is_wording(file: CaptionFile, cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not is_url(cell) and file.image_likeness(cell) < 3


def _share(cells: list[str], test: Callable[[str], bool]) -> float:
    return sum(map(test, cells)) / max(len(cells), 1)


def _listed(names: Sequence[str], positions: Sequence[int]) -> str:
    return ", ".join(quoted(names[at]) if names[at] else str(at + 1) for at in positions[:20])
