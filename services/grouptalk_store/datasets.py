"""Uploaded datasets, and the queue of those that wait for their check."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from grouptalk.errors import Conflict
from grouptalk_store.database import Database, now
from grouptalk_store.home import Home
from grouptalk_store.parts import Part, holds_subjects
from grouptalk_store.records import ACTIVE, DatasetInfo, Findings, Page
from grouptalk_store.rows import find, new_id, newest_first
from grouptalk_store.settings import RetrainingSettings
from grouptalk_store.tables import DatasetRow, JobRow


@dataclass(frozen=True)
class Check:
    dataset: str
    parts: Sequence[Part]
    caption_column: str | None


class Datasets:
    def __init__(self, database: Database, home: Home, retraining: RetrainingSettings) -> None:
        self._database = database
        self._home = home
        self._lease = retraining.job_lease_seconds

    def add_part(
        self, dataset_id: str | None, files: Path, part: Part, caption_column: str | None
    ) -> DatasetInfo:
        """Move the scratch folder `files` into a dataset; with no id, into a new one."""
        with self._database.write() as session:
            if dataset_id is None:
                row = DatasetRow(id=new_id(), created_at=now(session), parts=[])
                session.add(row)
            else:
                row = find(session, DatasetRow, dataset_id, lock=True)
            row.parts = [*row.parts, part.model_dump()]
            row.part_count = len(row.parts)
            row.caption_column = caption_column or row.caption_column
            session.flush()
            self._home.dataset(row.id).mkdir(parents=True, exist_ok=True)
            files.rename(self._home.dataset(row.id) / part.folder)
            return _show(row)

    def get(self, dataset_id: str) -> DatasetInfo:
        with self._database.read() as session:
            return _show(find(session, DatasetRow, dataset_id))

    def folders(self, dataset_id: str) -> list[Path]:
        """Those of its parts, oldest first."""
        with self._database.read() as session:
            parts = find(session, DatasetRow, dataset_id).parts
        return [self._home.dataset(dataset_id) / part["folder"] for part in parts]

    def page(self, cursor: str | None = None, limit: int = 100) -> Page[DatasetInfo]:
        with self._database.read() as session:
            return newest_first(session, DatasetRow, _show, cursor, limit)

    def delete(self, dataset_id: str) -> None:
        def delete_row(session: Session) -> list[Path]:
            row = find(session, DatasetRow, dataset_id, lock=True)
            users = select(JobRow.id).where(JobRow.dataset == dataset_id, JobRow.status.in_(ACTIVE))
            if job := session.scalar(users.limit(1)):
                raise Conflict(
                    f"Job {job} uses this dataset. Wait for it or cancel it first.", code="dataset_in_use"
                )
            session.delete(row)
            return [self._home.dataset(dataset_id)]

        self._database.delete(delete_row)

    def claim_check(self) -> Check | None:
        """A dataset that nobody is checking. A gateway that dies loses its claim, like a worker."""
        with self._database.read() as session:
            due = (
                DatasetRow.checked_parts < DatasetRow.part_count,
                DatasetRow.check_lease_until < now(session),
            )
            query = select(DatasetRow).where(*due).order_by(DatasetRow.check_lease_until).limit(1)
            if session.scalar(query) is None:
                return None
        with self._database.write() as session:
            row = session.scalar(query.with_for_update(skip_locked=True))
            if row is None:
                return None
            row.check_lease_until = now(session) + self._lease
            return Check(row.id, [Part(**part) for part in row.parts], row.caption_column)

    def renew_check(self, check: Check) -> bool:
        """False when the check has become pointless: the dataset is gone, or has grown since."""
        with self._database.write() as session:
            same = (DatasetRow.id == check.dataset, DatasetRow.part_count == len(check.parts))
            renewal = update(DatasetRow).where(*same).values(check_lease_until=now(session) + self._lease)
            return session.scalar(renewal.returning(DatasetRow.id)) is not None

    def end_check(self, check: Check, findings: Findings | None) -> None:
        """With no findings, the check is left for the next taker."""
        with self._database.write() as session:
            row = session.scalar(select(DatasetRow).where(DatasetRow.id == check.dataset).with_for_update())
            if row is None:
                return
            row.check_lease_until = 0
            if findings and len(check.parts) > row.checked_parts:
                row.checked_parts, row.findings = len(check.parts), findings.model_dump()


def _show(row: DatasetRow) -> DatasetInfo:
    findings = row.findings or {}
    if row.checked_parts < row.part_count:
        state = {**findings, "status": "checking", "error": None, "cannot_train": None}
    else:
        state = {**findings, "status": "invalid" if findings["error"] else "ready"}
    state["subjects"] = holds_subjects([Part(**part) for part in row.parts])
    return DatasetInfo(
        id=row.id, name=row.name, caption_column=row.caption_column, created_at=row.created_at, **state
    )
