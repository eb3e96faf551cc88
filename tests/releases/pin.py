"""Pins what a release stores, so that `test_releases.py` can open it with every later one.

In a checkout of the release, with the test tools installed:

    .venv/bin/python -m tests.releases.pin tests/releases/VERSION
"""

import argparse
import json
import re
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg

from tests.releases.answers import MODEL, captions_of, records_of
from tests.support.albums import save_dataset
from tests.support.retraining import ended_once, submit, upload
from tests.support.server import running_server
from tests.support.services import Postgres, find_program

DATABASE = "grouptalk.db"
STORED = (DATABASE, "datasets", "jobs", "models")  # not the admin key, nor the broker's messages
TABLES = ("datasets", "jobs", "job_events", "models", "model_versions")  # each after those it refers to


def train(home: Path, album: Path) -> dict:
    """Fill the data folder through the routes, and return the release's answers about it."""
    files = {str(file.relative_to(album)): file.read_bytes() for file in sorted(album.rglob("*.*"))}
    with running_server(home, worker=True, default_model="fast") as server:
        dataset = upload(server.client, files)["id"]
        # From scratch the layers are narrow. Known by heart, the captions hold no near tie for a CPU to tip.
        options = {"base_model": None, "encoder": "resnet50", "describers": 2, "epochs": 100}
        ended_once(server.client, submit(server.client, dataset, MODEL, **options), "succeeded")
        return {"records": records_of(server.client), "captions": captions_of(server.client)}


def dump_as_postgres(home: Path, records: dict) -> str:
    """The same rows in the tables that the release makes in PostgreSQL, so that one folder serves both."""
    with Postgres() as postgres:
        url = postgres.new_database()
        with running_server(home, ready=False, default_model="fast", database_url=url) as server:
            server.client.get("/jobs").raise_for_status()  # the first use makes the tables
            copy_rows(home / DATABASE, url)
            assert records_of(server.client) == records
        command = [find_program("pg_dump"), "--no-owner", "--no-privileges", "--column-inserts", url]
        dump = subprocess.check_output(command, text=True)
    # Without psql's own commands, comments and settings, any client loads it into any version.
    return re.sub(r"^(?:\\|--|SET ).*\n|^\n", "", dump, flags=re.MULTILINE)


def copy_rows(source: Path, url: str) -> None:
    with closing(sqlite3.connect(source)) as sqlite, psycopg.connect(url) as postgres:
        for table in TABLES:
            names = [name for (name,) in sqlite.execute("SELECT name FROM pragma_table_info(?)", [table])]
            columns = ", ".join(name for name in names if name != "position")  # its sequence must advance
            with postgres.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in sqlite.execute(f"SELECT {columns} FROM {table} ORDER BY rowid"):
                    copy.write_row(row)


def pack(home: Path, archive: Path) -> None:
    with closing(sqlite3.connect(home / DATABASE)) as sqlite:
        sqlite.execute("VACUUM")  # deleted rows name the worker's host
    with tarfile.open(archive, "w:xz") as tar:
        for name in STORED:
            tar.add(home / name, name, filter=_without_owner)


def _without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch) / "home"
        answers = train(home, save_dataset(Path(scratch) / "album", images=20))
        (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n", encoding="utf-8")
        pack(home, folder / "home.tar.xz")
        (folder / "postgres.sql").write_text(dump_as_postgres(home, answers["records"]), encoding="utf-8")


if __name__ == "__main__":
    main()
