"""What a caller gets back; the same shape in Python and in JSON."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field

from grouptalk.errors import GroupTalkError

Result = TypeVar("Result")
NOT_A_PHOTO = "not_a_photo"


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class ModelInfo(_Result):
    name: str = Field(examples=["general"])
    version: int = Field(examples=[1])
    digest: str = Field(description="Identifies the bundle's exact contents.")
    language: str = Field(examples=["en"])


class ImageSize(_Result):
    """The size of the upright image, in pixels."""

    width: int = Field(examples=[640])
    height: int = Field(examples=[480])


class Caption(_Result):
    text: str = Field(examples=["A dog runs along a beach."])
    confidence: float = Field(description="How well the text fits the image, from 0 to 1.", examples=[0.83])
    describer: int = Field(description="The describer that wrote it, numbered from 0.", examples=[2])


class Notice(_Result):
    """A warning: the answer stands, but the caller should know this about it."""

    code: str = Field(examples=["not_a_photo"])
    message: str


class CaptionResult(_Result):
    model: ModelInfo
    image: ImageSize
    captions: list[Caption] = Field(description="Best first.")
    keywords: list[str] | None = Field(
        None, description="Only if asked for. Most specific first.", exclude_if=lambda value: value is None
    )
    warnings: list[Notice]

    @property
    def is_describable(self) -> bool:
        """False when the model itself takes its captions for nonsense."""
        return all(warning.code != NOT_A_PHOTO for warning in self.warnings)


Outcome = CaptionResult | GroupTalkError


def only(outcomes: Sequence[Result | GroupTalkError]) -> Result:
    """The result for a single picture, or its error raised."""
    (outcome,) = outcomes
    if isinstance(outcome, GroupTalkError):
        raise outcome
    return outcome
