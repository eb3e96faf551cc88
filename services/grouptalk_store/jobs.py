"""Jobs as their owners see them: submitted, watched, cancelled. `attempts.py` has the workers' side."""

import hashlib
import json
import threading
from importlib.util import find_spec
from typing import get_args

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, load_only

from grouptalk.errors import Conflict, Unavailable
from grouptalk.training import TrainingOptions
from grouptalk_store.database import Database, now
from grouptalk_store.records import (
    ACTIVE,
    IllustratedSample,
    Job,
    JobEvent,
    JobRequest,
    JobStatus,
    Page,
    Reason,
)
from grouptalk_store.rows import find, new_id, newest_first
from grouptalk_store.settings import RetrainingSettings
from grouptalk_store.tables import DatasetRow, EventRow, JobRow, WorkerRow

NEEDS_TORCH = 'Training needs torch. Install GroupTalk with its train extra: pip install ".[train]".'

_WAITING = {
    "missing_extra": f"{NEEDS_TORCH} The job then starts by itself.",
    "installing": "What training needs is still being installed. The job then starts by itself.",
    "no_worker": "No worker is running. The job starts as soon as one is: run `grouptalk worker`.",
    "dataset_checking": "The dataset is still being checked.",
    "workers_busy": "Every worker is busy with another job.",
    "starting": "A free worker is about to take the job. If this lasts, check that the broker is up.",
}

installing_torch = threading.Event()  # set while this process has that to come, or under way


def has_torch() -> bool:
    return find_spec("torch") is not None


class Jobs:
    def __init__(self, database: Database, retraining: RetrainingSettings, *, embedded: bool) -> None:
        self._database = database
        self._retraining = retraining
        self._embedded = embedded

    def submit(self, request: JobRequest, base_model: str | None, idempotency_key: str | None = None) -> Job:
        """Queue a request that has been checked; `base_model` is its base with the version filled in."""
        try:
            with self._database.write() as session:
                self._refuse_if_full(session)
                dataset = find(session, DatasetRow, request.dataset, lock=True)
                row = JobRow(
                    id=new_id(),
                    idempotency_key=_digest(idempotency_key) if idempotency_key else None,
                    request_digest=_request_digest(request),
                    created_at=now(session),
                    name=request.name,
                    dataset=dataset.id,
                    dataset_parts=dataset.part_count,
                    caption_column=dataset.caption_column,
                    base_model=base_model,
                    options=request.model_dump(include=set(TrainingOptions.model_fields)),
                    promote=request.promote,
                    status="queued",
                )
                session.add(row)
                session.flush()
                add_event(session, row)
                return self._show(session, row)
        except IntegrityError:  # the same key arrived twice at once
            if job := self.submitted_before(request, idempotency_key):
                return job
            raise

    def submitted_before(self, request: JobRequest, idempotency_key: str | None) -> Job | None:
        if not idempotency_key:
            return None
        with self._database.read() as session:
            row = session.scalar(select(JobRow).where(JobRow.idempotency_key == _digest(idempotency_key)))
            if row and row.request_digest != _request_digest(request):
                raise Conflict(
                    f"This Idempotency-Key made job {row.id} from a different request. Use a new key.",
                    code="idempotency_key_reused",
                )
            return self._show(session, row) if row else None

    def get(self, job_id: str) -> Job:
        with self._database.read() as session:
            return self._show(session, find(session, JobRow, job_id))

    def page(self, cursor: str | None = None, limit: int = 100) -> Page[Job]:
        with self._database.read() as session:
            return newest_first(session, JobRow, lambda row: self._show(session, row), cursor, limit)

    def events(self, job_id: str, after: int = 0) -> tuple[dict[int, JobEvent], bool]:
        """The events past number `after`, and whether the job is over."""
        with self._database.read() as session:
            row = find(session, JobRow, job_id)
            query = select(EventRow).where(
                EventRow.job == job_id, EventRow.number.between(after + 1, row.last_event)
            )
            events = {
                event.number: JobEvent(id=job_id, **event.state)
                for event in session.scalars(query.order_by(EventRow.number))
            }
            if events:
                job = self._show(session, row)
                names = ("waiting", "model", "metrics", "warnings", "error")
                outcome = {name: getattr(job, name) for name in names}
                events[row.last_event] = events[row.last_event].model_copy(update=outcome)
            return events, row.status not in ACTIVE

    def samples(self, job_id: str) -> list[IllustratedSample]:
        with self._database.read() as session:
            return [IllustratedSample(**sample) for sample in find(session, JobRow, job_id).samples]

    def counts(self) -> dict[str, int]:
        with self._database.read() as session:
            found = session.execute(select(JobRow.status, func.count()).group_by(JobRow.status))
            return dict.fromkeys(get_args(JobStatus), 0) | dict(found.all())

    def cancel(self, job_id: str) -> Job:
        """Final at once: the worker's next write is refused, and it then stops the training."""

        def change(session: Session) -> Job:
            row = find(session, JobRow, job_id, lock=True)
            if row.status in ACTIVE:
                set_status(session, row, "cancelled")
            elif row.status != "cancelled":
                raise Conflict(f"Job {job_id} has already {row.status}.", code="job_finished")
            return self._show(session, row)

        return self._database.write_even_if_full(change)

    def delete(self, job_id: str) -> None:
        def change(session: Session) -> None:
            row = find(session, JobRow, job_id, lock=True)
            if row.status in ACTIVE:
                raise Conflict(f"Job {job_id} is {row.status}. Cancel it first.", code="job_active")
            session.delete(row)

        self._database.write_even_if_full(change)

    def _refuse_if_full(self, session: Session) -> None:
        if _count(session, "queued") >= self._retraining.max_queued_jobs:
            raise Unavailable(
                f"{self._retraining.max_queued_jobs} jobs are queued already. Wait, cancel some, "
                "or raise GROUPTALK_MAX_QUEUED_JOBS.",
                code="queue_full",
            )

    def _show(self, session: Session, row: JobRow) -> Job:
        derived = {"attempts", "waiting", "dataset_name"}
        stored = {name: getattr(row, name) for name in Job.model_fields.keys() - derived}
        of_dataset = select(DatasetRow).options(load_only(DatasetRow.parts)).filter_by(id=row.dataset)
        dataset = session.scalar(of_dataset)
        cause = self._cause_of_wait(session, row) if row.status == "queued" else None
        waiting = Reason(code=cause, message=_WAITING[cause]) if cause else None
        return Job(
            **stored, attempts=row.attempt, waiting=waiting, dataset_name=dataset.name if dataset else None
        )

    def _cause_of_wait(self, session: Session, row: JobRow) -> str:
        workers = session.scalar(select(func.count()).where(WorkerRow.lease_until > now(session)))
        if not workers and self._embedded and installing_torch.is_set():
            return "installing"
        if not workers:
            return "missing_extra" if self._embedded and not has_torch() else "no_worker"
        if find(session, DatasetRow, row.dataset).checked_parts < row.dataset_parts:
            return "dataset_checking"
        return "workers_busy" if _count(session, "running") >= workers else "starting"


def set_status(session: Session, row: JobRow, status: JobStatus) -> None:
    """The caller holds the row's lock."""
    row.status, row.seconds_left = status, None
    if status not in ACTIVE:
        row.finished_at = now(session)
    add_event(session, row)


def add_event(session: Session, row: JobRow, points: dict[str, float] | None = None) -> None:
    row.last_event += 1
    state = {name: getattr(row, name) for name in ("status", "stage", "progress", "seconds_left")}
    session.add(EventRow(job=row.id, number=row.last_event, state={**state, "points": points or {}}))


def _count(session: Session, status: JobStatus) -> int:
    return session.execute(select(func.count()).where(JobRow.status == status)).scalar_one()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _request_digest(request: JobRequest) -> str:
    # Defaults are left out so that a new option changes no digest; but a null base is not an absent one.
    return _digest([request.model_dump(exclude_defaults=True), "base_model" in request.model_fields_set])
