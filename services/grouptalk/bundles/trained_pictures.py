"""The pictures that a model or its ancestors were trained on, as fingerprints."""

from pathlib import Path

import numpy as np

from grouptalk.bundles.bundle import Bundle, read_manifest
from grouptalk.bundles.catalog import SHIPPED_VERSIONS, shipped_path
from grouptalk.errors import InvalidBundle
from grouptalk.images.fingerprints import FINGERPRINT_BYTES, Fingerprints

TRAINED_PICTURES = "pictures.bin"
# A file for each family, whose shipped models share their pictures. `recipes.shipped_pictures` writes them.
SHIPPED_PICTURES = Path(__file__).with_name("shipped_pictures")


def trained_pictures(bundle: Bundle) -> Fingerprints:
    """A bundle that lists none is taken to have those of its family's shipped models."""
    is_listed = TRAINED_PICTURES in bundle.manifest.files
    file = bundle.path / TRAINED_PICTURES if is_listed else SHIPPED_PICTURES / f"{bundle.manifest.family}.bin"
    if not (is_listed or bundle.manifest.training.base_digest or _is_shipped(bundle)):  # trained from scratch
        return np.empty((0, FINGERPRINT_BYTES), np.uint8)
    if file.stat().st_size % FINGERPRINT_BYTES:
        raise InvalidBundle(f"The bundle's {TRAINED_PICTURES} is not a list of fingerprints.")
    return np.fromfile(file, np.uint8).reshape(-1, FINGERPRINT_BYTES)


def has_record(bundle: Bundle) -> bool:
    """Whether all its pictures and words are known. Release 0.1.0 recorded neither."""
    return bundle.manifest.training.is_recorded or _is_shipped(bundle)


def _is_shipped(bundle: Bundle) -> bool:
    return any(bundle.digest == read_manifest(shipped_path(name))[1] for name in SHIPPED_VERSIONS)
