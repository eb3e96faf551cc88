"""`grouptalk caption`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from grouptalk.errors import InvalidOptions
from grouptalk_cli.common_options import Server

SIDECAR_ENDINGS = (".txt", ".caption", ".xmp", ".ext.xmp")
_BUSY = "Another `grouptalk caption` is writing these captions. Wait for it to end."


def caption(
    paths: Annotated[
        list[Path], Argument(metavar="PATH", readable=False, help="Photos, or folders to search for them.")
    ],
    diverse: Annotated[bool, Option("--diverse", help="One caption from each describer.")] = False,
    n: Annotated[
        int | None, Option("--n", "-n", help="At most this many captions. Implies --diverse.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME[:VERSION]", help="The model to use.")] = None,
    describer: Annotated[int | None, Option(help="Use this describer alone, numbered from 0.")] = None,
    beam_size: Annotated[int | None, Option(help="Sentences explored at once.")] = None,
    min_words: Annotated[int | None, Option(help="The fewest words in a caption.")] = None,
    max_words: Annotated[int | None, Option(help="The most words in a caption.")] = None,
    max_chars: Annotated[int | None, Option(help="The most characters in a caption.")] = None,
    prefix: Annotated[str, Option(metavar="WORDS", help="Words that each caption starts with.")] = "",
    exclude: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Words that must not appear, comma-separated.")
    ] = None,
    neutral: Annotated[bool, Option("--neutral", help='"person" and "child" for gendered words.')] = False,
    min_confidence: Annotated[float, Option(help="Leave out captions below this confidence.")] = 0,
    distinct: Annotated[
        bool, Option("--distinct", help="Word each caption to tell its photo from the others in its folder.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON per photo.")] = False,
    sidecar: Annotated[
        list[str] | None,
        Option(metavar="ENDING", help=f"Write a file beside each photo: {', '.join(SIDECAR_ENDINGS)}."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            metavar="FILE", dir_okay=False, help="Write a row per photo: a .csv, .jsonl or metadata.jsonl."
        ),
    ] = None,
    trigger: Annotated[
        str, Option(metavar="WORD", help="Put this word and a comma before each caption, but not in XMP.")
    ] = "",
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace captions that are there already.")
    ] = False,
    server: Server = None,
) -> None:
    """Caption photos, or whole folders.

    With --sidecar or --output, a caption that is there already is kept, and the same command goes on from
    where an interrupted run stopped.
    """
    from grouptalk.data_folder import make_private
    from grouptalk.options import CaptionOptions
    from grouptalk.settings import Settings
    from grouptalk_cli.captioning.dataset_captions import DatasetCaptions
    from grouptalk_cli.captioning.imagefolder import ImageFolderTables
    from grouptalk_cli.captioning.journal import Journal
    from grouptalk_cli.captioning.listing import Listing, Style
    from grouptalk_cli.captioning.photos import find_photos
    from grouptalk_cli.captioning.run import Output, Run
    from grouptalk_cli.captioning.sidecars import sidecar_output
    from grouptalk_cli.captioning.tables import Table
    from grouptalk_cli.files import digest, locked

    options = CaptionOptions.parse(
        diverse=diverse,
        n=n,
        describer=describer,
        beam_size=beam_size,
        min_words=min_words,
        max_words=max_words,
        max_chars=max_chars,
        prefix=prefix,
        exclude=exclude or (),
        neutral=neutral,
        min_confidence=min_confidence,
    )
    endings = sorted(set(map(_sidecar_ending, sidecar or [])))
    trigger = _trigger_word(trigger)
    outputs: list[Output] = [sidecar_output(ending) for ending in endings]

    with ExitStack() as stack:
        journal = None
        if endings or output:
            sidecars = [sorted(path.resolve() for path in paths), endings]
            table = output.resolve() if output else None
            command = [sidecars, table, options.model_dump(), model, server, trigger, distinct, overwrite]
            folder = make_private(Settings().home) / "caption-runs"
            stack.enter_context(locked(folder / f"{digest(table or sidecars)}.lock", _BUSY))
            journal = stack.enter_context(Journal(folder, command))
        found = find_photos(paths)
        dataset = DatasetCaptions(paths)
        if output:
            open_table = partial(Table, several=diverse or n not in (None, 1), overwrite=overwrite)
            rows: Table | ImageFolderTables
            if output.name in ("metadata.jsonl", "metadata.csv"):
                photos = [photo for photos in found.sets for photo in photos]
                rows = ImageFolderTables(output, photos, open_table)
            else:
                rows = open_table(output, joins_dataset=dataset.holds(output))
            outputs.append(rows)
            stack.callback(rows.save)
        if not overwrite and any(each.joins_dataset for each in outputs):
            dataset.read()

        style: Style = "captions" if len(paths) == 1 and found.sets == [paths] else "paths and captions"
        listing = Listing("json" if as_json else "nothing" if outputs else style)
        for path, error in found.failures.items():
            listing.failed(path, error)
        Run(server, options, model, outputs, dataset, journal, listing, trigger, distinct, overwrite).caption(
            found.sets
        )

    listing.summarise(found, dataset.respected)
    raise Exit(1 if listing.counts["failed"] else 0)


def _sidecar_ending(typed: str) -> str:
    ending = "." + typed.lower().removeprefix(".")
    if ending not in SIDECAR_ENDINGS:
        raise InvalidOptions(f"--sidecar takes {', '.join(SIDECAR_ENDINGS)}, not {typed!r}.")
    return ending


def _trigger_word(typed: str) -> str:
    if not typed.isprintable():
        raise InvalidOptions("--trigger takes words on one line.")
    return typed.strip(" ,")
