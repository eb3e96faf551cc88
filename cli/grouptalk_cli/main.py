"""The command's entry point. Commands import what they need when they run, so that `--help` is quick."""

import sys
from typing import Annotated

from typer import Exit, Option, Typer

from grouptalk.errors import GroupTalkError, InvalidOptions
from grouptalk_cli.serve import serve, worker
from grouptalk_cli.terminal import show, tell

FAILED, WRONG_CALL = 1, 2

app = Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (serve, worker):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"grouptalk {version('grouptalk')}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Several different true captions for a photo."""


def main() -> None:
    try:
        app(prog_name="grouptalk")
    except GroupTalkError as error:
        tell(f"Error: {error.message}")
        sys.exit(WRONG_CALL if isinstance(error, InvalidOptions) else FAILED)
