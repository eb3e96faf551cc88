"""`grouptalk alt`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from grouptalk_cli.common_options import MaxChars, Model, Neutral, Server

# Of `accurate`'s captions this keeps most, with far fewer false ones: see Confidence in docs/models.md.
MIN_CONFIDENCE = 0.7
_BUSY = "Another `grouptalk alt` is at work on this site. Wait for it to end."


def alt(
    site: Annotated[
        Path, Argument(metavar="SITE", exists=True, file_okay=False, help="A folder of HTML and Markdown.")
    ],
    write: Annotated[bool, Option("--write", help="Change the pages, in place of printing a diff.")] = False,
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="List a caption below this confidence, and do not write it.")
    ] = MIN_CONFIDENCE,
    model: Model = None,
    max_chars: MaxChars = None,
    neutral: Neutral = False,
    server: Server = None,
) -> None:
    """Give alt text to the pictures of a site that lack it.

    Prints a diff. With --write it applies the same captions, and changes no other byte.
    """
    from grouptalk.options import CaptionOptions
    from grouptalk_cli.alt_text.run import Run
    from grouptalk_cli.alt_text.site import Site
    from grouptalk_cli.captioning.engines import open_engine
    from grouptalk_cli.captioning.journal import locked_journal

    options = CaptionOptions.parse(max_chars=max_chars, neutral=neutral)
    command = [site.resolve(), options.model_dump(), model, server]
    run = Run(Site(site), min_confidence, write=write)
    with locked_journal(site.resolve(), command, _BUSY, is_preview=not write) as journal:
        if pictures := run.survey():
            run.caption(pictures, open_engine(server, model, options), journal)
        run.fill()
    run.summarise()
    raise Exit(1 if run.has_failures else 0)
