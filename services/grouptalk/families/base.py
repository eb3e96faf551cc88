"""What a family gives the engine. Only pictures and text cross this interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from grouptalk.families.manifest import Manifest
from grouptalk.options import CaptionOptions

Floats = NDArray[np.float32]
Encoded = TypeVar("Encoded")


@dataclass(frozen=True)
class Proposal:
    text: str  # a whole caption, within the options
    describer: int
    preference: float = 0.0  # added to the text's score only to choose the best caption


@dataclass(frozen=True)
class Batching:
    lanes: int  # pictures that a gateway has under way at once
    encode: int = 1  # the most waiting pictures that are gathered for one call of `encode`
    propose: int = 1  # and of `propose`
    encodes_on_gpu: bool = False  # then one batch is encoded at a time


class Model(ABC, Generic[Encoded]):
    """One bundle, loaded as `Model(folder, manifest, settings)`. Any number of threads may use it at once.

    `Encoded` is the family's own record of a picture. One thread holds it at a time, so it may remember work.
    No answer about a picture may depend on the pictures that share its batch.
    """

    manifest: Manifest
    input_size: int  # pixels a side
    not_a_photo_message: str

    def describes_at_length(self) -> bool:
        """Whether its describers tell different facts, which `detail=long` joins."""
        return False

    def has_keywords(self) -> bool:
        return False

    def keywords(self, picture: Encoded, options: CaptionOptions) -> list[str]:
        """Search words, most specific first, from a model that `has_keywords`."""
        raise NotImplementedError

    def batching(self, threads: int) -> Batching:
        """How best to keep that many cores busy."""
        return Batching(lanes=threads)

    def at_work(self) -> AbstractContextManager[object]:
        """Entered by each thread that has pictures under way, for a model that shares out its cores."""
        return nullcontext()

    @abstractmethod
    def check(self, options: CaptionOptions) -> None:
        """Raise InvalidOptions if no caption could meet the options. The engine has checked `describer`."""

    @abstractmethod
    def encode(self, pixels: NDArray[np.uint8]) -> Sequence[Encoded]:
        """pixels: (pictures, input_size, input_size, 3), RGB."""

    @abstractmethod
    def propose(self, pictures: Sequence[Encoded], options: CaptionOptions) -> list[list[Proposal]]:
        """Texts for each picture, each describer's in its own order of preference. There may be none.

        With `options.describer`, only that describer's. The best of all may not depend on `diverse` or `n`.
        """

    @abstractmethod
    def score(self, picture: Encoded, texts: Sequence[str]) -> list[float]:
        """How well each of one or more texts fits, on the scale of the manifest's calibration."""

    @abstractmethod
    def is_describable(self, picture: Encoded) -> bool:
        """False raises `not_a_photo` and lowers confidence. The engine notices plain colours itself."""

    def siglip_vector(self, picture: Encoded) -> Floats:
        """SigLIP2's, by which subjects are recognised. Asked only of a model that `can_recognise`."""
        return self.embedding(picture)

    # The rest serves `distinct`.

    @abstractmethod
    def embedding(self, picture: Encoded) -> Floats:
        """A unit vector, by which the picture's look-alike is found."""

    @abstractmethod
    def propose_against(
        self, picture: Encoded, look_alike: Encoded, options: CaptionOptions
    ) -> list[Proposal]:
        """Further texts, which may set the picture apart from its look-alike."""

    @abstractmethod
    def match(self, pictures: Sequence[Encoded], texts: Sequence[str]) -> Floats:
        """(pictures, texts): how well each text fits each picture, comparably between pictures."""

    @abstractmethod
    def lead_gain(self, leads: Floats) -> Floats:
        """What a text's score gains when it matches its picture this much better than any other."""
