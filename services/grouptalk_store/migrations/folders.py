"""Moves the folders of the models that revision 0002 renamed.

No transaction covers a folder. So this follows the committed rows, and every process finishes what is left.
"""

import re
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine, select

from grouptalk_store.home import flush_to_disk
from grouptalk_store.listing import LISTING
from grouptalk_store.tables import VersionRow

_NEW_NAME = re.compile(r"accurate-own(-[0-9]+)?", re.IGNORECASE)


def move_renamed_models(engine: Engine, home: Path) -> None:
    for old in [folder for folder in home.glob("models/*/") if folder.name.lower() == "accurate"]:
        # A version's folder has a random part, so its name alone says whose it is.
        left = VersionRow.folder.in_([entry.name for entry in old.glob("*")])
        with engine.connect() as connection:
            versions = connection.execute(select(VersionRow.name, VersionRow.folder).where(left)).all()
        for name, folder in versions:
            if _NEW_NAME.fullmatch(name):
                new = old.with_name(name)
                new.mkdir(exist_ok=True)
                for entry in (LISTING, folder):  # the listing first, as nothing would lead back to it
                    with suppress(FileNotFoundError):  # moved already, perhaps by another process
                        (old / entry).replace(new / entry)
                flush_to_disk(new, new.parent)
        with suppress(OSError):  # what no row names stays
            old.rmdir()
