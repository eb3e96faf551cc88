"""The files of an LSTM's bundle, and its fields in the manifest."""

from typing import Literal, Self

from pydantic import Field, model_validator

from grouptalk.families.manifest import WEIGHTS, Calibration, EncoderEntry, Manifest, ManifestPart
from grouptalk.options import MAX_BEAM_SIZE, MAX_WORDS
from grouptalk.training import EncoderName

VOCABULARY = "vocabulary.json"
ANCHORS = "anchors.safetensors"
RANKER = "ranker.onnx"
READER = "reader.onnx"
ALL_DESCRIBERS = "team.onnx"  # every describer's graph in one, which is what serving runs
ENCODER_WEIGHTS = "encoder.safetensors"


class LstmEncoderEntry(EncoderEntry):
    name: EncoderName


class SearchDefaults(ManifestPart):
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


class LstmCalibration(Calibration):
    """A text's score is `fit + agreement_weight * sqrt(agreement)`."""

    agreement_weight: float = Field(0.6, ge=0)
    points: list[tuple[float, float]] = Field(
        [(-1.2, -12), (0.0, -4.5), (0.25, -1.5), (0.5, 0.7), (0.75, 1.5), (1.0, 2.8), (1.6, 6)], min_length=2
    )


class LstmManifest(Manifest):
    family: Literal["lstm"] = "lstm"
    encoder: LstmEncoderEntry
    architecture: dict[str, int]
    search: SearchDefaults
    calibration: LstmCalibration

    def graph_files(self) -> list[str]:
        return [READER, RANKER, ALL_DESCRIBERS, *super().graph_files()]

    def data_files(self) -> list[str]:
        return [VOCABULARY, WEIGHTS, ANCHORS, *super().data_files()]
