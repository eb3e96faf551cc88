"""Datasets, jobs with their events, workers, and models with their versions."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Integer, Text
from sqlalchemy import PrimaryKeyConstraint as PrimaryKey
from sqlalchemy import UniqueConstraint as Unique

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        Column("position", Integer),
        Column("id", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("parts", JSON, nullable=False),
        Column("part_count", Integer, nullable=False),
        Column("caption_column", Text),
        Column("checked_parts", Integer, nullable=False),
        Column("findings", JSON),
        Column("check_lease_until", Double, nullable=False),
        PrimaryKey("position", name="pk_datasets"),
        Unique("id", name="uq_datasets_id"),
    )
    op.create_table(
        "jobs",
        Column("position", Integer),
        Column("id", Text, nullable=False),
        Column("idempotency_key", Text),
        Column("request_digest", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double),
        Column("name", Text, nullable=False),
        Column("dataset", Text, nullable=False, index=True),
        Column("dataset_parts", Integer, nullable=False),
        Column("caption_column", Text),
        Column("base_model", Text),
        Column("options", JSON, nullable=False),
        Column("promote", Boolean, nullable=False),
        Column("status", Text, nullable=False, index=True),
        Column("stage", Text),
        Column("progress", Double, nullable=False),
        Column("seconds_left", Double),
        Column("last_event", Integer, nullable=False),
        Column("model", JSON),
        Column("metrics", JSON),
        Column("error", JSON),
        Column("samples", JSON, nullable=False),
        Column("attempt", Integer, nullable=False),
        Column("crashes", Integer, nullable=False),
        Column("lease_until", Double, nullable=False),
        Column("sent_at", Double, nullable=False),
        PrimaryKey("position", name="pk_jobs"),
        Unique("id", name="uq_jobs_id"),
        Unique("idempotency_key", name="uq_jobs_idempotency_key"),
    )
    op.create_table(
        "job_events",
        Column("job", Text, ForeignKey("jobs.id", name="fk_job_events_job", ondelete="CASCADE")),
        Column("number", Integer),
        Column("state", JSON, nullable=False),
        PrimaryKey("job", "number", name="pk_job_events"),
    )
    op.create_table(
        "workers",
        Column("id", Text),
        Column("lease_until", Double, nullable=False),
        PrimaryKey("id", name="pk_workers"),
    )
    op.create_table(
        "models",
        Column("name", Text),
        Column("last_version", Integer, nullable=False),
        Column("live_version", Integer),
        PrimaryKey("name", name="pk_models"),
    )
    op.create_table(
        "model_versions",
        Column("name", Text, ForeignKey("models.name", name="fk_model_versions_name")),
        Column("version", Integer),
        Column("created_at", Double, nullable=False),
        Column("folder", Text, nullable=False),
        Column("job", Text),
        Column("summary", JSON, nullable=False),
        PrimaryKey("name", "version", name="pk_model_versions"),
        Unique("job", name="uq_model_versions_job"),
    )
