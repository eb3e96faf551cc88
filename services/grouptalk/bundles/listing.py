"""A model's versions as the store last changed them, kept beside its bundles for use without the database."""

import secrets
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

_FILE = "listing.json"


class Listing(BaseModel):
    format_version: Literal[1] = 1
    live: int
    folders: dict[int, str]

    @classmethod
    def load(cls, model_folder: Path) -> Self | None:
        try:
            return cls.model_validate_json((model_folder / _FILE).read_bytes())
        except (OSError, ValidationError):
            return None

    def save(self, model_folder: Path) -> None:
        draft = model_folder / f"{secrets.token_hex(8)}.tmp"
        try:
            draft.write_text(self.model_dump_json())
            draft.replace(model_folder / _FILE)
        finally:
            draft.unlink(missing_ok=True)

    @staticmethod
    def remove(model_folder: Path) -> None:
        (model_folder / _FILE).unlink(missing_ok=True)
