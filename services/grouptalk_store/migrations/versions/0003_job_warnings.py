"""A job gains its warnings."""

from alembic import op
from sqlalchemy import JSON, Column

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", Column("warnings", JSON, nullable=False, server_default="[]"))
