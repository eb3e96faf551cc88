"""`manifest.json`: everything about a bundle that is not a weight."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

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
    # Added to a sentence's log-probability for each word, since likelihood alone favours short sentences.
    length_bonus: float = Field(0.0, ge=0, le=2)
    shortlist_others: int = Field(224, ge=1)  # words that join the vocabulary's core for an image
    avoid: list[str] = Field([], max_length=1000)  # pairs of words that no caption holds

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if self.min_words > self.max_words:
            raise ValueError("min_words is above max_words")
        return self


class Calibration(_Part):
    """A text's score is `fit + agreement_weight * sqrt(agreement)`.

    The logit of its confidence lies on the straight lines through `points`, pairs of score and logit.
    """

    agreement_weight: float = Field(0.6, ge=0)
    points: list[tuple[float, float]] = Field(
        [(-1.2, -12), (0.0, -4.5), (0.25, -1.5), (0.5, 0.7), (0.75, 1.5), (1.0, 2.8), (1.6, 6)], min_length=2
    )

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if any(list(values) != sorted(values) for values in zip(*self.points, strict=True)):
            raise ValueError("the points do not rise")
        return self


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
