"""Gathers the photos that wait for one encoder into its passes."""

import asyncio
from concurrent.futures import Executor
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from grouptalk.encoders import Encoder

Features = NDArray[np.float32]


class Batcher:
    """Takes whatever is waiting when a pass ends, and never waits for a batch to fill."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._waiting: list[tuple[NDArray[np.uint8], asyncio.Future[Features]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def encode(self, encoder: "Encoder", pixels: NDArray[np.uint8]) -> Features:
        """pixels: (224, 224, 3). Returns (dim,)."""
        if encoder.batch_size == 1:  # a CPU gains nothing from a batch, and more from passes side by side
            features: Features = (await self._run_pass(encoder, pixels[None]))[0]
            return features
        answer: asyncio.Future[Features] = asyncio.get_running_loop().create_future()
        self._waiting.append((pixels, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain(encoder))
        return await answer

    async def _drain(self, encoder: "Encoder") -> None:
        while wanted := [entry for entry in self._waiting if not entry[1].cancelled()]:
            batch, self._waiting = wanted[: encoder.batch_size], wanted[encoder.batch_size :]
            running = self._run_pass(encoder, np.stack([pixels for pixels, _ in batch]))
            await asyncio.wait([running])
            for row, (_, answer) in enumerate(batch):
                if answer.cancelled():
                    continue
                if error := running.exception():
                    answer.set_exception(error)
                else:
                    answer.set_result(running.result()[row])
        self._waiting.clear()

    def _run_pass(self, encoder: "Encoder", pixels: NDArray[np.uint8]) -> asyncio.Future[Features]:
        return asyncio.wrap_future(self._executor.submit(encoder.encode, pixels))
