"""`grouptalk caption`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from grouptalk.errors import InvalidOptions
from grouptalk_cli.common_options import MaxChars, Model, Neutral, Server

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
    model: Model = None,
    detail: Annotated[
        str, Option(metavar="short|long", help="long: one description of two to four sentences.")
    ] = "short",
    keywords: Annotated[
        bool, Option("--keywords", help="Also give keywords. A .txt sidecar then holds them as a tag line.")
    ] = False,
    region: Annotated[
        str | None,
        Option(metavar="X,Y,WIDTH,HEIGHT", help="Describe only this part, in pixels of the upright photo."),
    ] = None,
    describer: Annotated[int | None, Option(help="Use this describer alone, numbered from 0.")] = None,
    beam_size: Annotated[int | None, Option(help="Sentences explored at once.")] = None,
    min_words: Annotated[int | None, Option(help="The fewest words in a caption.")] = None,
    max_words: Annotated[int | None, Option(help="The most words in a caption.")] = None,
    max_chars: MaxChars = None,
    prefix: Annotated[str, Option(metavar="WORDS", help="Words that each caption starts with.")] = "",
    exclude: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Words that must not appear, comma-separated.")
    ] = None,
    neutral: Neutral = False,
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
    from grouptalk.options import CaptionOptions
    from grouptalk_cli.captioning.dataset_captions import DatasetCaptions
    from grouptalk_cli.captioning.imagefolder import ImageFolderTables
    from grouptalk_cli.captioning.journal import locked_journal
    from grouptalk_cli.captioning.listing import Listing, Style
    from grouptalk_cli.captioning.photos import find_photos
    from grouptalk_cli.captioning.run import Output, Run
    from grouptalk_cli.captioning.sidecars import sidecar_outputs
    from grouptalk_cli.captioning.tables import Table

    options = CaptionOptions.parse(
        diverse=diverse,
        n=n,
        detail=detail,
        keywords=keywords,
        region=region,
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
    several = diverse or n not in (None, 1)
    if keywords and endings == [".txt"] and (several or detail == "long") and not (output or as_json):
        raise InvalidOptions(
            "With --keywords, .txt holds only the tag line. Add --sidecar .caption for the sentences."
        )
    if keywords and endings == [".caption"] and not (output or as_json):
        raise InvalidOptions(".caption holds only the sentences. Add --sidecar .txt for the keywords.")
    outputs: list[Output] = [each for end in endings for each in sidecar_outputs(end, keywords=keywords)]

    with ExitStack() as stack:
        journal = None
        if endings or output:
            sidecars = [sorted(path.resolve() for path in paths), endings]
            table = output.resolve() if output else None
            command = [sidecars, table, options.model_dump(), model, server, trigger, distinct, overwrite]
            journal = stack.enter_context(locked_journal(table or sidecars, command, _BUSY))
        found = find_photos(paths)
        dataset = DatasetCaptions(paths)
        if output:
            open_table = partial(Table, several=several, overwrite=overwrite)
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
