"""A model's versions as last changed, kept beside its bundles for when the database is down."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

LISTING = "listing.json"


class Listing(BaseModel):
    format_version: Literal[1] = 1
    live: int
    folders: dict[int, str]
    digests: dict[int, str] = {}  # release 0.1.0 saved none

    @classmethod
    def load(cls, model_folder: Path) -> Self | None:
        try:
            return cls.model_validate_json((model_folder / LISTING).read_bytes())
        except (OSError, ValidationError):
            return None

    def save(self, model_folder: Path) -> None:
        """The caller holds the model's lock, so one name serves for every draft."""
        draft = model_folder / f"{LISTING}.new"
        draft.write_text(self.model_dump_json())
        draft.replace(model_folder / LISTING)
