"""`grouptalk dataset`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit, Typer

from grouptalk.errors import GroupTalkError
from grouptalk_cli.common_options import AsJson, CaptionColumn, DatasetPath, Subjects
from grouptalk_cli.terminal import counted, show, show_json, tell

if TYPE_CHECKING:
    from grouptalk.datasets import Dataset

app = Typer(help="Check a dataset before training on it.", no_args_is_help=True)

_PROBLEMS_IN_PASSING = 10
# Problems that cost no image and no caption.
_HARMLESS = {
    "unused_file",
    "guessed_encoding",
    "unclear_split",
    "first_frame_only",
    "truncated_image",
    "linked_image_left_out",
    "tiny_image",
    "narrow_image",
}


@app.command()
def check(
    path: DatasetPath,
    caption_column: CaptionColumn = None,
    subjects: Subjects = False,
    as_json: AsJson = False,
) -> None:
    """Say what a dataset holds, and what would be skipped and why.

    The exit status is 1 if an image or a caption would be skipped.
    """
    from grouptalk_store.records import Findings, Reason  # the shape in which POST /datasets answers

    try:
        with opened_dataset(path, caption_column, subjects=subjects) as dataset:
            findings = Findings.of(dataset)
    except GroupTalkError as error:
        if as_json:
            show_json(Findings(error=Reason.of(error)).model_dump(exclude={"cannot_train"}))
        raise
    if as_json:
        show_json(findings.model_dump(exclude={"cannot_train"}))
    else:
        _report(dataset, show)
    loses_data = any(problem.code not in _HARMLESS for problem in dataset.problems)
    raise Exit(1 if loses_data or not dataset.examples else 0)


@contextmanager
def trainable_dataset(
    path: Path, caption_column: str | None, *, subjects: bool, from_scratch: bool
) -> Iterator["Dataset"]:
    """Opens a dataset for training, and says in short what it holds."""
    from grouptalk.datasets import check_has_names, check_trainable

    with opened_dataset(path, caption_column, subjects=subjects) as dataset:
        _report(dataset, tell, most=_PROBLEMS_IN_PASSING)
        if subjects:
            check_has_names(dataset)
        else:
            check_trainable(len(dataset.examples), from_scratch=from_scratch)
        yield dataset


@contextmanager
def opened_dataset(path: Path, caption_column: str | None, *, subjects: bool = False) -> Iterator["Dataset"]:
    from grouptalk.datasets import open_dataset
    from grouptalk_cli.progress import ProgressBar

    with ExitStack() as stack:
        with ProgressBar() as bar:
            on_progress = partial(bar.count, "Checking", unit="images")
            opening = open_dataset(
                path, caption_column=caption_column, subjects=subjects, on_progress=on_progress
            )
            dataset = stack.enter_context(opening)
        yield dataset


def _report(dataset: "Dataset", say: Callable[[str], None], *, most: int | None = None) -> None:
    listed = dataset.problems[:most]
    for problem in listed:
        place = ":".join(str(part) for part in (problem.file, problem.line) if part)
        say(f"{place}: {problem.message} ({problem.code})")
    if unlisted := dataset.problem_count - len(listed):
        say(f"... and {counted(unlisted, 'more problem')}.")
    for name, images in dataset.names.items():
        say(f"{name}: {counted(images, 'image')}")
    labels = (
        {"name": len(dataset.names)} if dataset.layout == "subjects" else {"caption": dataset.caption_count}
    )
    counts = {"image": len(dataset.examples), **labels, "problem": dataset.problem_count}
    summary = ", ".join(counted(number, noun) for noun, number in counts.items())
    say(f"{summary}. Layout: {dataset.layout}.")
