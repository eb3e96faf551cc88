"""Recognises subjects by the cosine between a picture's vector and the centre of each one's photos."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from grouptalk.errors import InvalidBundle

Floats = NDArray[np.float32]

# A subject's threshold follows how alike its own photos are, since a pet's vary more than a carton's.
# It follows only halfway, as a few photos give a poor estimate.
_USUAL_LIKENESS, _USUAL_THRESHOLD = 0.83, 0.76
_LOWEST_THRESHOLD = 0.7  # below it lie many other dogs
_LEAST_LEAD = 0.03  # over the next subject; no name is better than a look-alike's


@dataclass(frozen=True)
class Recogniser:
    mean: Floats  # (dim,): of everyday pictures
    # (count, dim), orthonormal. Compression and blur move a vector as far as another product does, but
    # always in much the same directions, which are therefore ignored.
    nuisances: Floats
    photos: Floats  # (photos, dim): each subject's vectors in turn, for when more subjects are added
    centres: Floats  # (subjects, dim)
    thresholds: Floats  # (subjects,)

    @classmethod
    def fit(cls, subjects: Sequence[Floats], mean: Floats, nuisances: Floats) -> Self:
        """Each subject has the vectors of two or more photos."""
        centres, likeness = [], []
        for photos in subjects:
            own = _project(photos, mean, nuisances)
            centres.append(unit(own.sum(axis=0)))
            likeness.append(np.mean(np.sum(own * unit(own.sum(axis=0) - own), axis=1)))
        thresholds = _USUAL_THRESHOLD + (np.array(likeness, np.float32) - _USUAL_LIKENESS) / 2
        return cls(
            mean, nuisances, np.concatenate(subjects), np.stack(centres), thresholds.clip(_LOWEST_THRESHOLD)
        )

    def recognise(self, vectors: Floats) -> list[int | None]:
        """For each picture, the number of the subject that it shows."""
        found: list[int | None] = []
        for vector in vectors:
            cosines = self.centres @ _project(vector, self.mean, self.nuisances)
            best = int(cosines.argmax())
            lead = cosines[best] - np.delete(cosines, best).max(initial=-1)
            found.append(best if cosines[best] >= self.thresholds[best] and lead >= _LEAST_LEAD else None)
        return found

    def save(self, file: Path) -> None:
        save_file(
            {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}, file
        )

    @classmethod
    def load(cls, file: Path, photos: Sequence[int]) -> Self:
        """`photos` is how many each subject has, by the manifest."""
        try:
            loaded = cls(**load_file(file))
        except (SafetensorError, TypeError) as error:
            raise InvalidBundle(f"The bundle's {file.name} cannot be read: {error}") from error
        if not len(loaded.centres) == len(loaded.thresholds) == len(photos) or len(loaded.photos) != sum(
            photos
        ):
            raise InvalidBundle(f"The bundle's {file.name} does not hold the subjects of its manifest.")
        return loaded


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _project(vectors: Floats, mean: Floats, nuisances: Floats) -> Floats:
    centred = unit(vectors) - mean
    return unit(centred - centred @ nuisances.T @ nuisances)
