"""Every family, by the name that its manifests give."""

from typing import NamedTuple


class Family(NamedTuple):
    """Its two classes by name, since importing a model imports ONNX Runtime."""

    manifest: str
    model: str


FAMILIES = {
    "lstm": Family(
        "grouptalk.families.lstm.manifest:LstmManifest", "grouptalk.families.lstm.model:LstmModel"
    ),
    "vlm": Family("grouptalk.families.vlm.manifest:VlmManifest", "grouptalk.families.vlm.model:VlmModel"),
}
