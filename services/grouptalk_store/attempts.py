"""Jobs as workers see them.

A worker claims a job and gets an attempt number. Every later write holds only while the job is still running
under that number, so a worker that was cancelled, or woke after its job went to another, can change nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Select, delete, select, update
from sqlalchemy.orm import Session

from grouptalk.errors import Conflict
from grouptalk.results import ModelInfo, Notice
from grouptalk.training import NOT_COMPARED, NOT_PROMOTED, JobMetrics, Progress, TrainingOptions, may_promote
from grouptalk_store.database import Database, now
from grouptalk_store.jobs import add_event, set_status
from grouptalk_store.models import Models
from grouptalk_store.parts import Part
from grouptalk_store.records import ACTIVE, IllustratedSample, Reason
from grouptalk_store.rows import find
from grouptalk_store.settings import RetrainingSettings
from grouptalk_store.tables import DatasetRow, JobRow, ModelRow, WorkerRow


class AttemptOver(Conflict):
    """The job was cancelled, or given to another worker."""

    code = "attempt_over"


@dataclass(frozen=True)
class Attempt:
    job: str
    number: int
    name: str
    dataset: str
    parts: tuple[Part, ...]
    caption_column: str | None
    base_model: str | None
    options: TrainingOptions
    live: int | None = None  # the name's live version when the attempt began


class Attempts:
    def __init__(self, database: Database, models: Models, retraining: RetrainingSettings) -> None:
        self._database = database
        self._models = models
        self._lease = retraining.job_lease_seconds
        self._max_crashes = retraining.job_max_crashes

    def claim(self, job_id: str) -> Attempt | None:
        """None when the job is taken, over, or still waiting for its dataset."""
        with self._database.write() as session:
            row = session.scalar(_claimable().where(JobRow.id == job_id).with_for_update(of=JobRow))
            if row is None:
                return None
            row.attempt += 1
            row.started_at = row.started_at or now(session)
            row.lease_until = now(session) + self._lease
            row.sent_at = 0  # its message is spent
            set_status(session, row, "running")
            parts = find(session, DatasetRow, row.dataset).parts[: row.dataset_parts]
            return Attempt(
                job=row.id,
                number=row.attempt,
                name=row.name,
                dataset=row.dataset,
                parts=tuple(Part(**part) for part in parts),
                caption_column=row.caption_column,
                base_model=row.base_model,
                options=TrainingOptions(**row.options),
                live=_live_version(session, row.name),
            )

    def renew(self, attempt: Attempt, progress: Sequence[Progress] = ()) -> None:
        with self._own(attempt) as (session, row):
            row.lease_until = now(session) + self._lease
            for step in progress:
                if step.fraction >= row.progress:  # else a resumed run is making up lost ground
                    row.stage, row.progress, row.seconds_left = step.stage, step.fraction, step.seconds_left
                    add_event(session, row, step.metrics)

    def succeed(
        self,
        attempt: Attempt,
        bundle_folder: Path,
        metrics: JobMetrics,
        samples: list[IllustratedSample],
        warnings: Sequence[Notice] = (),
    ) -> None:
        """The version and the job's success are one transaction."""
        with self._models.staged(bundle_folder) as bundle, self._own(attempt) as (session, row):
            is_compared = _live_version(session, row.name) == attempt.live
            promote = is_compared and may_promote(row.promote, metrics.verdict)
            version = self._models.add_version(
                session, row.name, bundle, promote=promote, job=row.id, metrics=metrics
            )
            if row.promote and not version.live:
                warnings = [*warnings, NOT_PROMOTED if is_compared else NOT_COMPARED]
            row.warnings = [warning.model_dump() for warning in warnings]
            row.model = version.model_dump(include=set(ModelInfo.model_fields))
            row.metrics = metrics.model_dump(mode="json")
            row.samples = [sample.model_dump() for sample in samples]
            row.progress = 1.0
            set_status(session, row, "succeeded")
        self._models.save_listing(row.name)

    def fail(self, attempt: Attempt, error: Reason) -> None:
        with self._own(attempt) as (session, row):
            row.error = error.model_dump()
            set_status(session, row, "failed")

    def hand_back(self, attempt: Attempt) -> None:
        with self._own(attempt) as (session, row):
            set_status(session, row, "queued")

    def crash(self, attempt: Attempt, cause: str) -> None:
        with self._own(attempt) as (session, row):
            self._count_crash(session, row, cause)

    def reap(self) -> list[str]:
        """Take back the jobs whose lease ran out, and return their ids."""
        with self._database.write() as session:
            query = select(JobRow).where(JobRow.status == "running", JobRow.lease_until < now(session))
            rows = session.scalars(query.with_for_update(skip_locked=True)).all()
            for row in rows:
                self._count_crash(session, row, "its worker stopped answering")
            session.execute(delete(WorkerRow).where(WorkerRow.lease_until < now(session)))
            return [row.id for row in rows]

    def next_unsent(self) -> str | None:
        """The oldest job that could start, if its message was never sent or seems lost."""
        with self._database.read() as session:
            query = _claimable().where(JobRow.sent_at < now(session) - self._lease / 3)
            row = session.scalar(query.order_by(JobRow.position).limit(1))
            return row.id if row else None

    def mark_sent(self, job_id: str) -> None:
        with self._database.write() as session:
            waiting = (JobRow.id == job_id, JobRow.status == "queued")
            session.execute(update(JobRow).where(*waiting).values(sent_at=now(session)))

    def active_jobs(self) -> set[str]:
        with self._database.read() as session:
            return set(session.scalars(select(JobRow.id).where(JobRow.status.in_(ACTIVE))))

    def announce_worker(self, worker_id: str) -> None:
        with self._database.write() as session:
            session.merge(WorkerRow(id=worker_id, lease_until=now(session) + self._lease))

    def has_worker(self, id_prefix: str) -> bool:
        with self._database.read() as session:
            living = select(WorkerRow.id).where(WorkerRow.lease_until > now(session))
            return any(worker.startswith(id_prefix) for worker in session.scalars(living))

    def withdraw_worker(self, worker_id: str) -> None:
        with self._database.write() as session:
            session.execute(delete(WorkerRow).where(WorkerRow.id == worker_id))

    @contextmanager
    def _own(self, attempt: Attempt) -> Iterator[tuple[Session, JobRow]]:
        with self._database.write() as session:
            mine = (JobRow.id == attempt.job, JobRow.attempt == attempt.number, JobRow.status == "running")
            row = session.scalar(select(JobRow).where(*mine).with_for_update())
            if row is None:
                raise AttemptOver(f"Job {attempt.job} was cancelled or given to another worker.")
            yield session, row

    def _count_crash(self, session: Session, row: JobRow, cause: str) -> None:
        row.crashes += 1
        if row.crashes < self._max_crashes:
            set_status(session, row, "queued")
            return
        message = (
            f"The job crashed {row.crashes} times; the last time, {cause}. Too little memory is the usual "
            "cause. See the worker's log, then submit the job again."
        )
        row.error = Reason(code="worker_crashed", message=message).model_dump()
        set_status(session, row, "failed")


def _live_version(session: Session, name: str) -> int | None:
    return session.scalar(select(ModelRow.live_version).where(ModelRow.name == name).with_for_update())


def _claimable() -> Select[JobRow]:
    checked = (DatasetRow.id == JobRow.dataset) & (DatasetRow.checked_parts >= JobRow.dataset_parts)
    return select(JobRow).join(DatasetRow, checked).where(JobRow.status == "queued")
