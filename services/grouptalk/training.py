"""What a training run is asked for and what it reports. The gateway reads these, so they need no torch."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from grouptalk.errors import InvalidOptions
from grouptalk.options import MAX_DESCRIBERS
from grouptalk.results import Notice

EncoderName = Literal["siglip2", "resnet50", "vgg16"]
Stage = Literal["features", "base", "grouptalk", "ranker", "export", "evaluation"]
Verdict = Literal["better", "worse", "unclear"]

FEWEST_TO_JUDGE = 8  # held-out pictures; with fewer, scores are mostly luck

_SHIPPED_BY_ENCODER = {"siglip2": "general", "resnet50": "fast"}


class TrainingOptions(BaseModel):
    """An option left as None follows the base model, or suits the size of the dataset."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    encoder: EncoderName | None = Field(None, description="Must be the base model's, when there is one.")
    describers: int | None = Field(None, ge=1, le=MAX_DESCRIBERS, description="How many describers, K.")
    ranking: bool = Field(True, description="Train an LSTM's captions to tell their image from similar ones.")
    epochs: int | None = Field(None, ge=1, le=1000, description="Passes over the captions.")
    seed: int = Field(0, ge=0, lt=2**31)
    finetune_encoder: bool = Field(False, description="Also train a CNN encoder. Slow without a GPU.")
    language: str | None = Field(None, pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8})*$", examples=["en"])

    def base_in_place_of(self, default_encoder: str) -> str | None:
        """The shipped model for a run that names no base, and an encoder that is not the default model's."""
        return None if self.encoder in (None, default_encoder) else _SHIPPED_BY_ENCODER.get(str(self.encoder))

    def encoder_for(self, base_encoder: str | None) -> str:
        """The encoder that a run from such a base uses. Raises InvalidOptions if the options rule it out."""
        encoder = base_encoder or self.encoder or "siglip2"
        if self.encoder not in (None, encoder):
            shipped = _SHIPPED_BY_ENCODER.get(str(self.encoder))
            advice = f"start from {shipped} or train from scratch" if shipped else "train from scratch"
            raise InvalidOptions(
                f"The base model uses the encoder {encoder}. To use {self.encoder}, {advice}.",
                param="encoder",
            )
        if self.finetune_encoder and encoder not in ("resnet50", "vgg16"):
            raise InvalidOptions(
                f"Only resnet50 and vgg16 can be fine-tuned, not {encoder}. Start from fast, or train from "
                "scratch with one of them.",
                param="finetune_encoder",
            )
        return encoder


@dataclass(frozen=True)
class Progress:
    stage: Stage
    fraction: float  # of the whole run, from 0 to 1
    seconds_left: float | None = None
    # Points on the curves: `loss`, and after each GroupTalk round `mbleu_4` and `classifier_accuracy`.
    metrics: dict[str, float] = field(default_factory=dict)


class Sample(BaseModel):
    """A held-out picture with what people, the earlier model and the new one say of it."""

    image: str  # relative to the dataset's root
    references: list[str]
    before: list[str]  # empty when nothing was compared
    after: list[str]


class JobMetrics(BaseModel):
    """Scores on the held-out pictures: times 100, except `mbleu_*` and `div_*`, which run from 0 to 1."""

    verdict: Verdict = Field("unclear", description="On the new version, beside `compared_with`.")
    explanation: str = Field(
        "This job ran before GroupTalk gave verdicts.", description="Why, in a sentence."
    )
    compared_with: str | None = Field(
        None, description="The version that was live, or else the base.", examples=["birds:1"]
    )
    training_images: int
    held_out_images: int
    new_words: list[str]
    before: dict[str, float] | None = Field(description="Those of `compared_with`, if it could be scored.")
    after: dict[str, float]

    @property
    def is_of_names(self) -> bool:
        """Whether the job taught names, and so was scored on each of its pictures in turn."""
        return "right_name" in self.after


class TrainingReport(JobMetrics):
    warnings: list[Notice]
    samples: list[Sample]


def may_promote(wanted: bool, verdict: Verdict) -> bool:
    """Only a person can make a worse version replace a live one."""
    return wanted and verdict != "worse"


NOT_PROMOTED = Notice(
    code="not_promoted",
    message="The new version is worse, so the old one stays live. You can still make it live yourself.",
)
NOT_COMPARED = Notice(
    code="not_promoted",
    message="Another version went live during this job, and stays live, since the two were not compared. "
    "You can still make this one live yourself.",
)
