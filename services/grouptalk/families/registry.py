"""Every family, by the name that its manifests give."""

from typing import NamedTuple

from grouptalk.errors import InvalidOptions

FALLBACK_BASE = "general"  # for a run that names no base, when the default model cannot be retrained


class Family(NamedTuple):
    """Its two classes by name, since importing a model imports ONNX Runtime."""

    manifest: str
    model: str
    retrainable: bool = False  # whether a job can start from one of its models


FAMILIES = {
    "lstm": Family(
        "grouptalk.families.lstm.manifest:LstmManifest",
        "grouptalk.families.lstm.model:LstmModel",
        retrainable=True,
    ),
    "vlm": Family("grouptalk.families.vlm.manifest:VlmManifest", "grouptalk.families.vlm.model:VlmModel"),
}


def check_retrainable(family: str) -> None:
    if not FAMILIES[family].retrainable:
        raise InvalidOptions(
            f"Models of the {family} family cannot be retrained. Choose another base model, "
            f"such as {FALLBACK_BASE}.",
            param="base_model",
        )
