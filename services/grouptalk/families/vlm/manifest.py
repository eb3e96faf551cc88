"""The files of a vlm bundle, and its fields in the manifest."""

from typing import Annotated, Literal, Self

from pydantic import Field

from grouptalk.families.manifest import (
    WEIGHTS,
    DescriberEntry,
    EncoderEntry,
    FileName,
    Manifest,
    ManifestPart,
)
from grouptalk.options import MAX_BEAM_SIZE, MAX_DESCRIBERS

# Linear probes, stored with their bias last. `noise` and `people` read SigLIP2's vector of a picture.
# `claims` reads that of a text, since some kinds of claim, such as a viewpoint, are often false.
PROBES = ("noise", "people", "claims")


class BaseEntry(EncoderEntry):
    name: Literal["smolvlm-500m", "smolvlm"]
    sha256: str  # of the weights that the adapters were trained on
    weights: None = None


class AdapterEntry(DescriberEntry):
    # It searches at each of these. A weaker adapter leaves more of what the base knows, such as names.
    strengths: list[Annotated[float, Field(ge=0, le=2)]] = Field([1.0], min_length=1, max_length=4)
    candidates: int = Field(2, ge=1, le=8)  # the ranker sees this many sentences from each search


class SearchDefaults(ManifestPart):
    beam_size: int = Field(2, ge=1, le=MAX_BEAM_SIZE)
    max_words: int = Field(20, ge=1)
    least_lettering: float = Field(-1.0, le=0)  # the log-probability that each token in quotes must have
    # Added to the ranker's score for each word, to choose among sentences. Else the shortest would win.
    word_bonus: float = Field(0.0, ge=0)
    # What jobs taught the describers: words, in lower case, and perhaps a style or language.
    own_words: tuple[str, ...] = ()
    own_style: bool = False


class Evidence(ManifestPart):
    """What the ranker finds for a text. Its score is their sum, each times a weight of the bundle's."""

    cosine: float  # SigLIP2's, between picture and text
    log_prob: float  # that the base would write it
    surprise: float  # how far its least likely tokens fall short, as when two things swap roles
    entropy: float  # of the base's choices along the text
    tokens: float

    def score(self, weights: Self) -> float:
        return float(sum(value * getattr(weights, name) for name, value in self))


class VlmManifest(Manifest):
    family: Literal["vlm"] = "vlm"
    encoder: BaseEntry
    describers: list[AdapterEntry] = Field(min_length=1, max_length=MAX_DESCRIBERS)  # type: ignore[assignment]
    search: SearchDefaults
    ranker: Evidence  # the weights
    keywords: FileName | None = None  # the graph of an adapter that lists search words

    def graph_files(self) -> list[str]:
        return super().graph_files() + ([self.keywords] if self.keywords else [])

    def data_files(self) -> list[str]:
        return [WEIGHTS]
