"""`grouptalk dataset`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit, Typer

from grouptalk.errors import GroupTalkError
from grouptalk_cli.common_options import AsJson, CaptionColumn, DatasetPath
from grouptalk_cli.terminal import counted, show, show_json, tell

if TYPE_CHECKING:
    from grouptalk.datasets import Dataset

app = Typer(help="Check a dataset before training on it.", no_args_is_help=True)

_PROBLEMS_IN_PASSING = 10
# Problems that cost no image and no caption.
_HARMLESS = {
    "unused_file",
    "guessed_encoding",
    "first_frame_only",
    "truncated_image",
    "tiny_image",
    "narrow_image",
}


@app.command()
def check(path: DatasetPath, caption_column: CaptionColumn = None, as_json: AsJson = False) -> None:
    """Say what a dataset holds, and what would be skipped and why.

    The exit status is 1 if an image or a caption would be skipped.
    """
    try:
        with opened_dataset(path, caption_column) as dataset:
            findings = _findings(dataset)
    except GroupTalkError as error:
        if as_json:
            reason = {"code": error.code, "message": error.message}
            show_json(
                {
                    "layout": None,
                    "images": 0,
                    "captions": 0,
                    "problems": [],
                    "problem_count": 0,
                    "error": reason,
                }
            )
        raise
    if as_json:
        show_json(findings)
    else:
        _report(findings, show)
    loses_data = any(problem["code"] not in _HARMLESS for problem in findings["problems"])
    raise Exit(1 if loses_data or not findings["images"] else 0)


@contextmanager
def trainable_dataset(path: Path, caption_column: str | None, *, from_scratch: bool) -> Iterator["Dataset"]:
    """Opens a dataset for training, and says in short what it holds."""
    from grouptalk.datasets import check_trainable

    with opened_dataset(path, caption_column) as dataset:
        _report(_findings(dataset), tell, most=_PROBLEMS_IN_PASSING)
        check_trainable(len(dataset.examples), from_scratch=from_scratch)
        yield dataset


@contextmanager
def opened_dataset(path: Path, caption_column: str | None) -> Iterator["Dataset"]:
    from grouptalk.datasets import open_dataset
    from grouptalk_cli.progress import ProgressBar

    with ExitStack() as stack:
        with ProgressBar() as bar:
            on_progress = partial(bar.count, "Checking", unit="images")
            opening = open_dataset(path, caption_column=caption_column, on_progress=on_progress)
            dataset = stack.enter_context(opening)
        yield dataset


def _findings(dataset: "Dataset") -> dict[str, Any]:
    """In the shape that POST /datasets answers."""
    return {
        "layout": dataset.layout,
        "images": len(dataset.examples),
        "captions": dataset.caption_count,
        "problems": [problem.model_dump() for problem in dataset.problems],
        "problem_count": dataset.problem_count,
        "error": None,
    }


def _report(findings: dict[str, Any], say: Callable[[str], None], *, most: int | None = None) -> None:
    listed = findings["problems"][:most]
    for problem in listed:
        place = ":".join(str(part) for part in (problem["file"], problem["line"]) if part)
        say(f"{place}: {problem['message']} ({problem['code']})")
    if unlisted := findings["problem_count"] - len(listed):
        say(f"... and {counted(unlisted, 'more problem')}.")
    counts = {
        "image": findings["images"],
        "caption": findings["captions"],
        "problem": findings["problem_count"],
    }
    summary = ", ".join(counted(number, noun) for noun, number in counts.items())
    say(f"{summary}. Layout: {findings['layout']}.")
