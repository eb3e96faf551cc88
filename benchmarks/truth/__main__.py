"""Judges captions by their truth. docs/models.md has the method and the results."""

import json
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.truth import ranking
from benchmarks.truth.sheets import KEYWORD, read_verdicts, write_sheets
from benchmarks.truth.systems import BASE, System
from benchmarks.truth.tally import tally as tally_one
from benchmarks.truth.tally import tally_extras
from grouptalk.settings import Settings
from recipes.accurate.labels import Varied

app = typer.Typer(help=__doc__, add_completion=False)
Work = Annotated[Path, typer.Option(help="Keeps encoded pictures between runs.")]
_WORK = Settings().cache / "recipes" / "pictures"


@app.command()
def sheets(
    varied: Path,
    output: Path,
    split: str = "dev",
    models: Annotated[str, typer.Option(help=f"With commas. `{BASE}` is the untuned base.")] = "accurate",
    diverse: Annotated[bool, typer.Option(help="Off: only each model's best caption.")] = True,
    extras: Annotated[
        bool, typer.Option(help="Also the first model's long descriptions and keywords.")
    ] = False,
    pictures: Annotated[int | None, typer.Option(help="Only this many, spread evenly.")] = None,
    work: Work = _WORK,
) -> None:
    """Write shuffled sheets into OUTPUT/sheets. Give the reader that folder alone."""
    rows = [row for row in Varied(varied).rows.values() if row["split"] == split]
    if not rows:
        raise typer.BadParameter(f"No picture is in the split {split!r}.")
    rows = [rows[index * len(rows) // pictures] for index in range(pictures)] if pictures else rows
    output.mkdir(parents=True)
    files, names = [varied / row["file"] for row in rows], models.split(",")
    answers, long, keywords = {}, (), ()
    if extras:
        answers[names[0]], long, keywords = zip(*System(names[0], files, work).everything(), strict=True)
    answers |= {name: System(name, files, work).captions(diverse=diverse) for name in names[extras:]}
    texts = [[[text for text, _ in answer] for answer in own] for own in zip(*answers.values(), strict=True)]
    for own, words in zip(texts, keywords, strict=False):
        own += [[KEYWORD + word] for word in words]
    items = write_sheets(output / "sheets", files, texts)
    key = {"pictures": rows, "answers": answers, "long": long, "keywords": keywords, "items": items}
    (output / "key.json").write_text(json.dumps(key), encoding="utf-8")


@app.command()
def tally(output: Path) -> None:
    """Print each model's figures, once every caption in OUTPUT/sheets has a verdict."""
    key = json.loads((output / "key.json").read_bytes())
    try:
        written = read_verdicts(output / "sheets", key["items"])
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    figures = {
        name: tally_one(key["pictures"], own, key["items"], written) for name, own in key["answers"].items()
    }
    _print(
        figures | (tally_extras(key["long"], key["keywords"], key["items"], written) if key["long"] else {})
    )


@app.command()
def pairs(varied: Path, model: str = "accurate", work: Work = _WORK) -> None:
    """How often /rank prefers a true sentence to the same with one thing changed."""
    _print(ranking.changed_words(model, varied, work))


@app.command()
def experts(flickr8k: Path, model: str = "accurate", photos: int = 1000, work: Work = _WORK) -> None:
    """Kendall's tau-c between /rank and Flickr8k's experts."""
    _print(ranking.expert_agreement(model, flickr8k, work, photos))


@app.command()
def distinct(subjects: Path, model: str = "accurate", photo: int = 0, work: Work = _WORK) -> None:
    """Caption one photo from each folder in SUBJECTS, with `distinct`."""
    files = [sorted(folder.iterdir())[photo] for folder in sorted(subjects.iterdir())]
    _print(dict(zip(map(str, files), System(model, files, work).distinct(), strict=True)))


def _print(figures: object) -> None:
    print(json.dumps(figures, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    app()
