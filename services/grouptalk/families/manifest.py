"""`manifest.json`: everything about a bundle that is not a weight. Each family adds fields of its own."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from grouptalk.options import MAX_DESCRIBERS
from grouptalk.subjects import is_name

FORMAT_VERSION = 2  # format 1 has no `family`, and means lstm
WEIGHTS = "weights.safetensors"  # the one file that a bundle's graphs may read
SUBJECTS = "subjects.safetensors"

# A plain name, so that no entry can point outside the bundle.
FileName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,63}$")]


class ManifestPart(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class EncoderEntry(ManifestPart):
    name: str
    source: str  # where its weights come from, with their revision
    preprocessing: str
    weights: FileName | None = None  # set only when training changed them


class DescriberEntry(ManifestPart):
    file: FileName
    description: str  # its measured habits, in a sentence


class Calibration(ManifestPart):
    """The logit of a text's confidence lies on straight lines through `points`, pairs of score and logit."""

    points: list[tuple[float, float]] = Field(min_length=2)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if any(list(values) != sorted(values) for values in zip(*self.points, strict=True)):
            raise ValueError("the points do not rise")
        return self


class TrainingEntry(ManifestPart):
    data: str
    licence: str
    base_digest: str | None = None
    seed: int
    settings: dict[str, Any]
    words: list[str] = []  # that jobs taught it or its ancestors
    is_recorded: bool = False  # whether `words` and the bundle's list of pictures leave out no ancestor


def _check_name(text: str) -> str:
    if not is_name(text):
        raise ValueError("that cannot be a name")
    return text


class SubjectEntry(ManifestPart):
    name: Annotated[str, AfterValidator(_check_name)]
    nouns: list[str]  # what English captions call it without the name
    photos: int = Field(ge=1)  # its rows in `subjects.safetensors`, which follow those of the entry before


class Manifest(ManifestPart):
    format_version: int = FORMAT_VERSION
    family: str
    encoder: EncoderEntry
    language: str
    describers: list[DescriberEntry] = Field(min_length=1, max_length=MAX_DESCRIBERS)
    calibration: Calibration
    training: TrainingEntry
    scores: dict[str, float] = {}  # on pictures held out from training
    subjects: list[SubjectEntry] = []
    files: dict[FileName, str]  # SHA-256 of every other file

    @property
    def is_english(self) -> bool:
        return self.language.split("-")[0] == "en"

    def nouns_of(self, subject: SubjectEntry) -> list[str]:
        """None of them is a word of another language."""
        return subject.nouns if self.is_english else []

    def graph_files(self) -> list[str]:
        """Every ONNX file. A family adds its own."""
        return [describer.file for describer in self.describers]

    def data_files(self) -> list[str]:
        """Every other file that the bundle needs. A family adds its own."""
        return [self.encoder.weights] if self.encoder.weights else []
