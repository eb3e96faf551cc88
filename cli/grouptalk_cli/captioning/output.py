"""What every output of captions can do."""

from pathlib import Path
from typing import Protocol

from grouptalk.results import CaptionResult


class Output(Protocol):
    """A GroupTalkError from either method fails that photo alone."""

    def has_caption(self, photo: Path) -> bool: ...

    def write(self, photo: Path, result: CaptionResult) -> None: ...
