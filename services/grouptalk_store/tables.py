"""The database's tables. Every change here needs a migration in `migrations/versions`."""

from typing import Any, ClassVar

from sqlalchemy import JSON, Double, ForeignKey, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Json = dict[str, Any]


class Table(DeclarativeBase):
    """Times are seconds since 1970 on the database's clock, so that hosts need not agree on theirs."""

    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        Json: JSON(none_as_null=True),
        list[Json]: JSON,
    }


class DatasetRow(Table):
    __tablename__ = "datasets"

    position: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[float]
    parts: Mapped[list[Json]]  # uploads in order; each is a folder that never changes
    part_count: Mapped[int]
    caption_column: Mapped[str | None]
    checked_parts: Mapped[int] = mapped_column(default=0)  # how many of them `findings` covers
    findings: Mapped[Json | None]
    check_lease_until: Mapped[float] = mapped_column(default=0)

    @property
    def name(self) -> str | None:
        return next((part["name"] for part in reversed(self.parts) if part.get("name")), None)


class JobRow(Table):
    __tablename__ = "jobs"

    position: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    request_digest: Mapped[str]
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]

    name: Mapped[str]
    dataset: Mapped[str] = mapped_column(index=True)
    dataset_parts: Mapped[int]  # the dataset as it was at submission
    caption_column: Mapped[str | None]
    base_model: Mapped[str | None]
    options: Mapped[Json]
    promote: Mapped[bool]

    status: Mapped[str] = mapped_column(index=True)
    stage: Mapped[str | None]
    progress: Mapped[float] = mapped_column(default=0)
    seconds_left: Mapped[float | None]
    last_event: Mapped[int] = mapped_column(default=0)
    model: Mapped[Json | None]
    metrics: Mapped[Json | None]
    warnings: Mapped[list[Json]] = mapped_column(default=list, server_default="[]")
    error: Mapped[Json | None]
    samples: Mapped[list[Json]] = mapped_column(default=list, deferred=True)

    attempt: Mapped[int] = mapped_column(default=0)
    crashes: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[float] = mapped_column(default=0)
    sent_at: Mapped[float] = mapped_column(default=0)


class EventRow(Table):
    __tablename__ = "job_events"

    job: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[Json]


class WorkerRow(Table):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    lease_until: Mapped[float]


class ModelRow(Table):
    """Outlives its versions, so that a number is never used again."""

    __tablename__ = "models"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int] = mapped_column(default=0)
    live_version: Mapped[int | None]


class VersionRow(Table):
    __tablename__ = "model_versions"

    name: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[float]
    folder: Mapped[str]
    job: Mapped[str | None] = mapped_column(unique=True)
    summary: Mapped[Json]  # from the manifest, so that listing opens no bundle
