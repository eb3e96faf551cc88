"""`manifest.json`: everything about a bundle that is not a weight."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from grouptalk.options import MAX_BEAM_SIZE, MAX_DESCRIBERS, MAX_WORDS
from grouptalk.training import EncoderName

FORMAT_VERSION = 1

# A plain name, so that no entry can point outside the bundle.
FileName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,63}$")]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class EncoderEntry(_Part):
    name: EncoderName
    source: str  # where its weights come from, with their revision
    preprocessing: str
    weights: FileName | None = None  # set only when training changed them


class DescriberEntry(_Part):
    file: FileName
    description: str  # its measured habits, in a sentence


class SearchDefaults(_Part):
    beam_size: int = Field(3, ge=1, le=MAX_BEAM_SIZE)
    min_words: int = Field(1, ge=1, le=MAX_WORDS)
    max_words: int = Field(20, ge=1, le=MAX_WORDS)


class Calibration(_Part):
    """confidence = sigmoid(slope * (fit + agreement_weight * sqrt(agreement)) + offset)"""

    agreement_weight: float = Field(0.5, ge=0)
    slope: float = Field(10.0, gt=0)
    offset: float = -3.0


class TrainingEntry(_Part):
    data: str
    licence: str
    base_digest: str | None = None
    seed: int
    settings: dict[str, Any]


class Manifest(_Part):
    format_version: int = FORMAT_VERSION
    encoder: EncoderEntry
    language: str
    describers: list[DescriberEntry] = Field(min_length=1, max_length=MAX_DESCRIBERS)
    architecture: dict[str, int]
    search: SearchDefaults
    calibration: Calibration
    training: TrainingEntry
    scores: dict[str, float] = {}  # on pictures held out from training
    files: dict[FileName, str]  # SHA-256 of every other file
