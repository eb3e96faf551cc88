"""Everything that is stored, as one gzipped tar, made and restored while gateways and workers run.

The archive is laid out as a data folder on SQLite, whichever database it came from or goes to.
"""

import gzip
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from grouptalk.bundles import Bundle
from grouptalk.bundles.bundle import MANIFEST
from grouptalk.bundles.catalog import NAME_PATTERN
from grouptalk.data_folder import ADMIN_KEY_FILE
from grouptalk.errors import (
    Conflict,
    GroupTalkError,
    InvalidBundle,
    InvalidInput,
    InvalidOptions,
    NotFound,
    Unavailable,
)
from grouptalk.limits import MIB
from grouptalk_store import Store
from grouptalk_store.database import SQLITE_FILE, Database
from grouptalk_store.home import flush_to_disk, is_out_of_space, remove_tree
from grouptalk_store.jobs import set_status
from grouptalk_store.tables import DatasetRow, JobRow, ModelRow, Table, VersionRow, WorkerRow

_TABLES = [table for table in Table.metadata.sorted_tables if table.name != WorkerRow.__tablename__]
_FOLDER = re.compile(rf"(datasets|models)/{NAME_PATTERN}/{NAME_PATTERN}")
_ROWS_AT_ONCE = 100  # a job's row holds its report's pictures


@dataclass(frozen=True)
class Contents:
    datasets: int
    jobs: int
    versions: int


@dataclass(frozen=True)
class _Folder:
    """A dataset's part or a bundle. It never changes, and is there for as long as a row names it."""

    path: str  # from the data folder
    owner: str  # as a message names it
    digest: str | None = None  # a bundle's

    def check(self, root: Path) -> None:
        if not (_FOLDER.fullmatch(self.path) and (root / self.path).is_dir()):
            raise NotFound(f"The files of {self.owner} are missing.")
        try:
            if self.digest:
                Bundle.open(root / self.path, self.digest)
        except InvalidBundle as error:
            raise InvalidBundle(f"The files of {self.owner} are not whole. {error.message}") from error


def back_up(store: Store, file: Path) -> Contents:
    """An earlier file of that name stays until the new one is whole and on the disk."""
    home, target = store.home.root, file.resolve()
    if file.exists() and not file.is_file():
        raise InvalidOptions(f"{file} is a device or a pipe. Name a file.")
    if target.is_relative_to(home.resolve()):
        raise InvalidOptions(f"{file} is inside the data folder, and would be lost with it. Name another.")
    if not (store.database.exists() and home.is_dir()):
        raise NotFound(f"Nothing is stored in {home}. Check GROUPTALK_HOME and GROUPTALK_DATABASE_URL.")
    with store.database.read():  # so that a fault of the database is not put down to the target
        pass
    try:
        # Beside the target, not in the data folder, which may be full.
        with TemporaryDirectory(prefix=".grouptalk-", dir=target.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.touch(0o600)
            contents = _archive(store, draft)
            if not (contents.datasets or contents.versions):
                _refuse_a_wrong_store(home, target)
            flush_to_disk(draft)
            draft.replace(target)
    except (OSError, Unavailable) as error:
        if is_out_of_space(error):
            raise Unavailable(f"{target.parent} has no room for the back-up.", code="out_of_space") from error
        if isinstance(error, OSError) and not Path(error.filename or home).is_relative_to(home):
            raise OSError(error.errno, error.strerror, str(file)) from error
        raise
    flush_to_disk(target.parent)
    return contents


def restore(store: Store, file: IO[bytes]) -> tuple[Contents, bool]:
    """Fill an empty store, wholly or not at all. Also returns whether the archive's admin key is in use."""
    with store.database.read() as session:
        _refuse_unless_empty(session)
    with store.home.scratch() as unpacked:
        _unpack(file, unpacked)
        with closing(Database(None, unpacked)) as source:
            folders = _checked_folders(source, unpacked)
            flush_to_disk(*unpacked.rglob("*"))
            with source.read() as rows, store.database.write() as session:
                _take_rows(rows, session)
                for folder in folders:
                    _move(unpacked / folder.path, store.home.root / folder.path)
                contents, names = _count(session), session.scalars(select(ModelRow.name)).all()
        for name in names:
            store.models.save_listing(name)
        return contents, _take_key(unpacked / ADMIN_KEY_FILE, store.home.root / ADMIN_KEY_FILE)


def _refuse_a_wrong_store(home: Path, earlier: Path) -> None:
    """For a database with no dataset or model, which is what a shell without the server's settings finds."""
    if any(home.glob("datasets/*/*")) or any(home.glob(f"models/*/*/{MANIFEST}")):
        raise NotFound(f"The database knows nothing of what is in {home}. Check GROUPTALK_DATABASE_URL.")
    with suppress(FileNotFoundError, tarfile.TarError, EOFError), tarfile.open(earlier) as tar:
        if any({"datasets", "models"} & set(entry.name.split("/")) for entry in tar):
            raise NotFound(
                f"No dataset or model is stored in {home}, so the earlier back-up, which has some, stays. "
                "Check GROUPTALK_HOME and GROUPTALK_DATABASE_URL, or name another file."
            )


def _archive(store: Store, draft: Path) -> Contents:
    """Archive the folders that a snapshot of the rows names, until a later snapshot names no others.

    So whatever is added or deleted meanwhile, the rows in the archive and its files agree.
    """
    home = store.home.root
    outcomes: dict[_Folder, GroupTalkError | None] = {}
    with tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as tar:
        while True:
            with _copy_of_rows(store.database, draft.parent) as (copy, folders, contents):
                if fault := next(filter(None, map(outcomes.get, folders)), None):
                    raise type(fault)(f"{fault.message} No back-up was made: mend or delete that first.")
                if outcomes.keys() >= set(folders):
                    with suppress(FileNotFoundError):
                        tar.add(home / ADMIN_KEY_FILE, ADMIN_KEY_FILE, filter=_private)
                    tar.add(copy, SQLITE_FILE, filter=_private)
                    return contents
            outcomes |= {folder: _add(tar, home, folder) for folder in folders if folder not in outcomes}


@contextmanager
def _copy_of_rows(database: Database, parent: Path) -> Iterator[tuple[Path, list[_Folder], Contents]]:
    """A SQLite file with the rows of one moment."""
    with TemporaryDirectory(dir=parent) as name:
        folder = Path(name)
        with closing(Database(None, folder)) as copy, copy.write() as session:
            with database.snapshot() as rows:
                _copy_rows(rows, session)
            folders, contents = _folders(session), _count(session)
        yield folder / SQLITE_FILE, folders, contents


def _copy_rows(source: Session, target: Session) -> None:
    for table in _TABLES:
        rows = source.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE))
        for batch in rows.mappings().partitions(_ROWS_AT_ONCE):
            target.execute(table.insert(), [dict(row) for row in batch])


def _folders(session: Session) -> list[_Folder]:
    parts = [
        _Folder(f"datasets/{row.id}/{part['folder']}", f"dataset {row.id}")
        for row in session.scalars(select(DatasetRow))
        for part in row.parts
    ]
    return parts + [
        _Folder(f"models/{row.name}/{row.folder}", f"model {row.name}:{row.version}", row.summary["digest"])
        for row in session.scalars(select(VersionRow))
    ]


def _count(session: Session) -> Contents:
    queries = (select(func.count()).select_from(table) for table in (DatasetRow, JobRow, VersionRow))
    return Contents(*(session.execute(query).scalar_one() for query in queries))


def _add(tar: tarfile.TarFile, home: Path, folder: _Folder) -> GroupTalkError | None:
    """Returns what is wrong with the folder, which counts only if it was not deleted meanwhile."""
    try:
        tar.add(home / folder.path, folder.path, filter=_private)
        folder.check(home)
    except FileNotFoundError:
        return NotFound(f"The files of {folder.owner} are missing.")
    except (NotFound, InvalidBundle) as fault:
        return fault
    return None


def _private(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(mode=entry.mode & 0o700, deep=False)


def _unpack(file: IO[bytes], target: Path) -> None:
    def plain(entry: tarfile.TarInfo, path: str) -> tarfile.TarInfo | None:
        if not (entry.isfile() or entry.isdir() or entry.islnk()):
            raise tarfile.SpecialFileError(entry)
        return tarfile.data_filter(entry, path)

    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            tar.extractall(target, filter=plain)
            while stream.read(MIB):  # the checksum is at the very end
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as error:
        raise InvalidInput(f"This is no back-up, or a damaged one: {error}.") from error
    if not (target / SQLITE_FILE).is_file():
        raise InvalidInput(f"This is no back-up: it holds no {SQLITE_FILE}.")


def _checked_folders(source: Database, unpacked: Path) -> list[_Folder]:
    try:
        with source.read() as session:
            folders = _folders(session)
        for folder in folders:
            folder.check(unpacked)
    except (NotFound, InvalidBundle, Unavailable) as error:
        raise InvalidInput(f"This back-up cannot be restored. {error.message}") from error
    return folders


def _refuse_unless_empty(session: Session) -> None:
    if any(session.execute(table.select().limit(1)).first() for table in _TABLES):
        raise Conflict(
            "Datasets, jobs or models are stored here already, and a restore replaces none. Set "
            "GROUPTALK_HOME, and GROUPTALK_DATABASE_URL if you use it, to a new folder and database."
        )


def _take_rows(source: Session, session: Session) -> None:
    on_postgresql = session.get_bind().dialect.name == "postgresql"
    if on_postgresql:
        session.execute(text(f"LOCK TABLE {', '.join(table.name for table in _TABLES)} IN EXCLUSIVE MODE"))
    _refuse_unless_empty(session)
    _copy_rows(source, session)
    for table in (DatasetRow, JobRow) if on_postgresql else ():
        sequence = func.pg_get_serial_sequence(table.__tablename__, "position")
        session.execute(select(func.setval(sequence, func.max(table.position))))
    for job in session.scalars(select(JobRow).where(JobRow.status == "running")).all():
        set_status(session, job, "queued")  # else its lost worker would count as a crash


def _move(folder: Path, target: Path) -> None:
    remove_tree(target)  # no row names it: an interrupted restore left it
    target.parent.mkdir(parents=True, exist_ok=True)
    folder.rename(target)
    flush_to_disk(target.parent, target.parent.parent)


def _take_key(archived: Path, kept: Path) -> bool:
    """A key that is there already stays, since a running server has read it."""
    if archived.is_file() and not kept.exists():
        archived.chmod(0o600)
        archived.rename(kept)
    return not archived.is_file() or archived.read_bytes() == kept.read_bytes()
