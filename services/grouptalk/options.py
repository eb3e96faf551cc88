"""The options of a caption request, checked where they are made."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    field_validator,
    model_validator,
)

from grouptalk.errors import InvalidOptions
from grouptalk.region import Region

Options = TypeVar("Options", bound=BaseModel)

MAX_DESCRIBERS = 16
MAX_BEAM_SIZE = 16
MAX_WORDS = 60
MAX_PREFIX_CHARS = 200
MAX_EXCLUDED_WORDS = 500
MAX_EXCLUDED_CHARS = 5000

_RegionAsText = Annotated[
    Region, PlainValidator(Region.parse, json_schema_input_type=str), PlainSerializer(str, return_type=str)
]


class CaptionOptions(BaseModel):
    """A search option left as None takes the model's own value."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    diverse: bool = Field(False, description="One caption from each describer, in place of the best one.")
    n: int | None = Field(None, ge=1, description="At most this many captions. Implies `diverse`.")
    describer: int | None = Field(None, ge=0, description="Use this describer alone, numbered from 0.")
    beam_size: int | None = Field(None, ge=1, le=MAX_BEAM_SIZE, description="Sentences explored at once.")
    min_words: int | None = Field(None, ge=1, le=MAX_WORDS, description="The fewest words in a caption.")
    max_words: int | None = Field(None, ge=1, le=MAX_WORDS, description="The most words in a caption.")
    max_chars: int | None = Field(None, ge=1, description="The most characters in a caption.")
    prefix: str = Field("", max_length=MAX_PREFIX_CHARS, description="Words that each caption starts with.")
    exclude: tuple[str, ...] = Field(
        (), max_length=MAX_EXCLUDED_WORDS, description="Words that must not appear, comma-separated."
    )
    neutral: bool = Field(False, description='"person" and "child" in place of gendered words.')
    region: _RegionAsText | None = Field(
        None, description="Describe only this part: `x,y,width,height`, in pixels of the upright image."
    )
    min_confidence: float = Field(0.0, ge=0, le=1, description="Leave out captions below this confidence.")
    detail: Literal["short", "long"] = Field(
        "short", description="`long` gives one description of two to four sentences."
    )
    keywords: bool = Field(False, description="Also give search words, most specific first.")

    @field_validator("exclude", mode="before")
    @classmethod
    def _split_on_commas(cls, value: Any) -> Any:
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list | tuple | set) or not all(isinstance(item, str) for item in items):
            return value
        words = tuple(word.strip() for item in items for word in item.split(",") if word.strip())
        if sum(map(len, words)) > MAX_EXCLUDED_CHARS:  # each candidate sentence is checked against them
            raise ValueError(f"at most {MAX_EXCLUDED_CHARS:,} characters can be excluded")
        return words

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if self.min_words and self.max_words and self.min_words > self.max_words:
            raise ValueError(f"min_words ({self.min_words}) is above max_words ({self.max_words})")
        return self

    @model_validator(mode="after")
    def _check_detail(self) -> Self:
        if self.detail == "long" and (self.diverse or (self.n or 1) > 1 or self.describer is not None):
            raise ValueError(
                "detail=long gives one description, so it cannot go with diverse, n or describer"
            )
        return self

    @property
    def changes_search(self) -> bool:
        """The other options only choose among the sentences that a search without options finds."""
        return any(self.search_only())

    def search_only(self) -> tuple[object, ...]:
        limits = (self.beam_size, self.min_words, self.max_words, self.max_chars)
        return (*limits, self.prefix, self.exclude, self.neutral)

    @classmethod
    def parse(cls, /, **values: Any) -> Self:
        return validate(values, cls)


def validate(values: dict[str, Any], kind: type[Options]) -> Options:
    """Build options from a caller's values; raises InvalidOptions that names the first one at fault."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        param = str(first["loc"][0]) if first["loc"] else None
        reason = first["msg"].removeprefix("Value error, ")
        message = f"{param}: {reason}." if param else f"{reason}."
        if first["type"] == "extra_forbidden":
            message = f"Unknown option {param!r}. The options are: {', '.join(kind.model_fields)}."
        raise InvalidOptions(message, param=param) from error
