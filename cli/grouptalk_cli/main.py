"""The command's entry point. Commands import what they need when they run, so that `--help` is quick."""

import io
import sys
from typing import Annotated, NoReturn

from typer import Exit, Option, Typer

from grouptalk.errors import GroupTalkError, InvalidOptions
from grouptalk_cli import dataset, jobs, models
from grouptalk_cli.alt import alt
from grouptalk_cli.backup import backup, restore
from grouptalk_cli.caption import caption
from grouptalk_cli.download import download
from grouptalk_cli.evaluate import evaluate
from grouptalk_cli.serve import serve, worker
from grouptalk_cli.terminal import show, tell
from grouptalk_cli.train import train

FAILED, WRONG_CALL = 1, 2

app = Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (caption, alt, serve, worker, train, evaluate, download, backup, restore):
    app.command()(command)
for name, group in {"dataset": dataset, "job": jobs, "model": models}.items():
    app.add_typer(group.app, name=name)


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON has to be, whatever the locale
    try:
        app(prog_name="grouptalk")
    except GroupTalkError as error:
        _stop(error.message, WRONG_CALL if isinstance(error, InvalidOptions) else FAILED)
    except OSError as error:
        _stop(f"{error.filename}: {error.strerror}." if error.filename else str(error), FAILED)
    except ValueError as error:
        from pydantic import ValidationError

        if not isinstance(error, ValidationError) or not error.title.endswith(("Settings", "Limits")):
            raise
        first = error.errors()[0]
        _stop(f"GROUPTALK_{str(first['loc'][0]).upper()}: {first['msg']}.", WRONG_CALL)


def _stop(message: str, status: int) -> NoReturn:
    tell(f"Error: {message}")
    sys.exit(status)
