"""Finds copies of one photo, also when they were resized, mirrored or saved again."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

THUMBNAIL_SIZE = 8
# Saving again hardly moves the brightness, so copies lie close together when sorted by it.
_NEIGHBOURS = 200
# In a large dataset too many are as bright, so they are also sorted into cells by their coarse contrasts.
_CELL = 8  # grey levels
_COARSE_TOLERANCE = 4  # grey levels, in the mean colour of a quarter of the picture
_TOLERANCE = 0.1  # of the picture's own contrast

Member = TypeVar("Member", bound=Hashable)


class Clusters(Generic[Member]):
    """Union-find."""

    def __init__(self) -> None:
        self._parent: dict[Member, Member] = {}

    def root(self, member: Member) -> Member:
        while (parent := self._parent.get(member, member)) != member:
            self._parent[member] = member = self._parent.get(parent, parent)
        return member

    def join(self, first: Member, second: Member) -> None:
        self._parent[self.root(second)] = self.root(first)


def find_copies(images: list[str], thumbnails: NDArray[np.uint8]) -> dict[str, str]:
    """Map each copy to the first image of its photo. thumbnails: (images, 8, 8, 3)."""
    thumbnails = np.concatenate([thumbnails, thumbnails[:, :, ::-1]])
    first_with: dict[bytes, int] = {}
    clusters = Clusters[int]()
    for index, thumbnail in enumerate(thumbnails):
        if (first := first_with.setdefault(thumbnail.tobytes(), index)) != index:
            clusters.join(first % len(images), index % len(images))
    half = THUMBNAIL_SIZE // 2
    quarters = thumbnails.reshape(-1, 2, half, 2, half, 3).mean(axis=(2, 4), dtype=np.float32)
    distinct = np.array(list(first_with.values()), dtype=np.intp)
    for order in _orders(quarters[distinct]):
        for first, second in _alike(thumbnails, quarters.reshape(-1, 12), distinct[order]):
            clusters.join(first % len(images), second % len(images))
    originals: dict[int, str] = {}
    pairs = ((image, originals.setdefault(clusters.root(index), image)) for index, image in enumerate(images))
    return {image: original for image, original in pairs if image != original}


def _orders(quarters: NDArray[np.float32]) -> Iterator[NDArray[np.intp]]:
    """Orders in at least one of which two copies are near each other. quarters: (images, 2, 2, 3)."""
    brightness = quarters.sum(axis=(1, 2, 3))
    yield np.argsort(brightness, kind="stable")
    if len(quarters) <= _NEIGHBOURS:
        return
    differences = (
        quarters[:, 0] - quarters[:, 1],
        quarters[:, :, 0] - quarters[:, :, 1],
        quarters[..., 0] - quarters[..., 2],
    )
    contrasts = np.stack([difference.mean(axis=(1, 2)) for difference in differences])
    # Each contrast can put a border between two copies in only one of the four shifted grids.
    for shift in range(0, _CELL, _CELL // 4):
        yield np.lexsort((brightness, *((contrasts + shift) // _CELL)))


def _alike(
    thumbnails: NDArray[np.uint8], quarters: NDArray[np.float32], order: NDArray[np.intp]
) -> Iterator[tuple[int, int]]:
    quarters = np.ascontiguousarray(quarters[order].T)
    unmatched = np.ones(len(order), dtype=bool)  # one link each keeps the work linear
    for step in range(1, min(_NEIGHBOURS + 1, len(order))):
        close = np.abs(quarters[:, step:] - quarters[:, :-step]).max(axis=0) <= _COARSE_TOLERANCE
        candidates = np.flatnonzero(close & unmatched[:-step])
        for start in range(0, len(candidates), 4096):
            at = candidates[start : start + 4096]
            first, second = (thumbnails[order[side]].astype(np.float32) for side in (at, at + step))
            contrast = first.var(axis=(1, 2)).mean(axis=1)
            at = at[np.square(first - second).mean(axis=(1, 2, 3)) <= _TOLERANCE**2 * contrast]
            unmatched[at] = False
            yield from zip(order[at].tolist(), order[at + step].tolist(), strict=True)
