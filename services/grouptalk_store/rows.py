"""Look-ups that datasets and jobs share."""

import re
import secrets
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from grouptalk.errors import InvalidOptions, NotFound
from grouptalk_store.records import Item, Page
from grouptalk_store.tables import DatasetRow, JobRow

Row = TypeVar("Row", DatasetRow, JobRow)


def new_id() -> str:
    return secrets.token_hex(8)


def find(session: Session, table: type[Row], row_id: str, *, lock: bool = False) -> Row:
    query = select(table).where(table.id == row_id)
    # PostgreSQL raises on some text, such as a NUL, where it should find nothing.
    if re.fullmatch("[0-9a-f]+", row_id) and (
        row := session.scalar(query.with_for_update() if lock else query)
    ):
        return row
    kind = table.__tablename__.removesuffix("s")
    raise NotFound(f"There is no {kind} {row_id[:80]!r}. GET /{kind}s lists them.", code=f"{kind}_not_found")


def newest_first(
    session: Session, table: type[Row], show: Callable[[Row], Item], cursor: str | None, limit: int
) -> Page[Item]:
    query = select(table).order_by(table.position.desc()).limit(limit + 1)
    if cursor:
        if not re.fullmatch("[0-9]{1,9}", cursor):
            raise InvalidOptions("cursor must be the `next` of an earlier page.", param="cursor")
        query = query.where(table.position < int(cursor))
    rows = session.scalars(query).all()
    more = str(rows[limit - 1].position) if len(rows) > limit else None
    return Page(items=[show(row) for row in rows[:limit]], next=more)
