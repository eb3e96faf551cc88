"""What was wrong with a part of a dataset or an archive, and where."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field

# Capped for each code, so that a thousand missing images do not hide one unreadable file.
LISTED_PER_CODE = 200
_QUOTED_CHARS = 120


class Problem(BaseModel):
    model_config = ConfigDict(frozen=True)

    code: str = Field(examples=["missing_image"])
    file: str = Field(description="Relative to the dataset's root.", examples=["captions.csv"])
    line: int | None = Field(description="Counted from 1; null when the whole file is meant.", examples=[12])
    message: str


class ProblemLog:
    """Counts every problem, and keeps the first ones of each code."""

    def __init__(self) -> None:
        self.listed: list[Problem] = []
        self.count = 0
        self._by_code: Counter[str] = Counter()

    def add(self, code: str, file: str, line: int | None, message: str) -> None:
        self.count += 1
        self._by_code[code] += 1
        if self._by_code[code] <= LISTED_PER_CODE:
            self.listed.append(Problem(code=code, file=storable(file), line=line, message=storable(message)))

    def extend(self, listed: Sequence[Problem], count: int) -> None:
        """Take over the `listed` and the `count` of another log."""
        for problem in listed:
            self.add(problem.code, problem.file, problem.line, problem.message)
        self.count += count - len(listed)


def quoted(text: str) -> str:
    """A user's text, short enough for a message."""
    return f"'{text[:_QUOTED_CHARS]}...'" if len(text) > _QUOTED_CHARS else f"'{text}'"


def storable(text: str) -> str:
    """Names may hold control characters and lone surrogates, which terminals and databases cannot take."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[:2000])
