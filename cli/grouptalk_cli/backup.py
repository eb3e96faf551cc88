"""`grouptalk backup` and `grouptalk restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from grouptalk_cli.terminal import counted, show, tell

if TYPE_CHECKING:
    from grouptalk_store.backup import Contents


def backup(file: Annotated[Path, Argument(metavar="FILE", dir_okay=False, help="A .tar.gz.")]) -> None:
    """Save this machine's datasets, jobs, models and admin key. The server may run meanwhile."""
    from grouptalk.settings import Settings
    from grouptalk_store import Store
    from grouptalk_store.backup import back_up

    contents = back_up(Store(Settings()), file)
    show(f"Saved {_listed(contents)} in {file}.")


def restore(file: Annotated[Path, Argument(metavar="FILE", exists=True, dir_okay=False)]) -> None:
    """Put a back-up into a data folder and database that hold nothing yet."""
    from grouptalk.settings import Settings
    from grouptalk_store import Store
    from grouptalk_store.backup import restore as restore_into

    store = Store(Settings())
    with file.open("rb") as archive:
        contents, has_its_key = restore_into(store, archive)
    show(f"Restored {_listed(contents)} into {store.home.root}.")
    if not has_its_key:
        tell("The data folder had an admin key already. That one stays, and the back-up's does not work.")


def _listed(contents: "Contents") -> str:
    return (
        f"{counted(contents.datasets, 'dataset')}, {counted(contents.jobs, 'job')} "
        f"and {counted(contents.versions, 'model version')}"
    )
