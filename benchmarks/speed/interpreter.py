"""How much of a caption holds the interpreter's lock, which bounds the cores that one process can use."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from unittest.mock import patch

from grouptalk import Captioner
from grouptalk.runtime import Session
from grouptalk.settings import Settings

_RELEASE_THE_LOCK = ("run", "run_with_iobinding", "run_with_ort_values")


def locked_share(model: str, photos: Sequence[bytes], *, diverse: bool) -> float:
    """The share of one thread's CPU time outside ONNX Runtime. The first photo only warms up.

    It is an upper bound, since Pillow and NumPy also release the lock at times.
    """
    unlocked: list[float] = []

    def timed(method: Callable) -> Callable:
        def run(*arguments: object, **named: object) -> object:
            started = time.thread_time()
            result = method(*arguments, **named)
            unlocked.append(time.thread_time() - started)
            return result

        return run

    with ExitStack() as patches:
        for name in _RELEASE_THE_LOCK:
            patches.enter_context(patch.object(Session, name, timed(getattr(Session, name))))
        captioner = Captioner.load(model, settings=Settings(threads=1))
        captioner.caption(photos[0], diverse=diverse)
        unlocked.clear()
        started = time.thread_time()
        for photo in photos[1:]:
            captioner.caption(photo, diverse=diverse)
        return 1 - sum(unlocked) / (time.thread_time() - started)
