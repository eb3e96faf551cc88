"""GroupTalk: several different true captions for a photo.

>>> from grouptalk import Captioner
>>> Captioner.load().caption("dog.jpg", diverse=True)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grouptalk.captioner import Captioner
    from grouptalk.errors import GroupTalkError
    from grouptalk.options import CaptionOptions
    from grouptalk.results import Caption, CaptionResult

__all__ = ["Caption", "CaptionOptions", "CaptionResult", "Captioner", "GroupTalkError"]

_MODULES = {
    "Caption": "results",
    "CaptionOptions": "options",
    "CaptionResult": "results",
    "Captioner": "captioner",
    "GroupTalkError": "errors",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `grouptalk --help` does not wait for ONNX Runtime.
    if name not in _MODULES:
        raise AttributeError(f"module 'grouptalk' has no attribute {name!r}")
    return getattr(import_module(f"grouptalk.{_MODULES[name]}"), name)
