"""A bundle as one archive, to move a model between data folders."""

import zipfile
from pathlib import Path
from typing import IO

from grouptalk.bundles import Bundle
from grouptalk.bundles.bundle import MANIFEST
from grouptalk.bundles.catalog import ResolvedModel
from grouptalk.datasets.archives import unpack_archive
from grouptalk.engine.pipeline import Pipeline
from grouptalk.errors import InvalidBundle, Unavailable, UnsupportedFormat
from grouptalk.limits import Limits
from grouptalk.results import ModelInfo
from grouptalk.settings import Settings
from grouptalk_store.children import Child, ChildCrashed, Send

_SECONDS_TO_LOAD = 900  # it may have to download its encoder


def pack_bundle(bundle: Bundle, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for name in sorted({MANIFEST, *bundle.manifest.files}):
            archive.write(bundle.path / name, name)


def unpack_bundle(archive: Path, target: Path, settings: Settings, limits: Limits) -> Path:
    """The bundle's folder below `target`, once another process has verified it and captioned with it."""
    try:
        skipped = unpack_archive(archive, target, limits=limits).listed
    except UnsupportedFormat as error:  # whose message asks for images and captions
        raise UnsupportedFormat(
            "This is no zip or tar of a bundle. Send a downloaded model as it is."
        ) from error
    if skipped:
        raise InvalidBundle(
            f"A bundle holds only plain files, each once. {skipped[0].file}: {skipped[0].message}"
        )
    # A bundle that was unpacked and packed again has often gained an enclosing folder.
    manifests = [*target.glob(MANIFEST), *target.glob(f"*/{MANIFEST}")]
    folder = manifests[0].parent if len(manifests) == 1 else target
    try:
        with Child(settings, _try_bundle, folder) as trial:
            if trial.receive(_SECONDS_TO_LOAD) is None:
                raise InvalidBundle(f"The bundle wrote no caption in {_SECONDS_TO_LOAD} s. Export it again.")
    except ChildCrashed as crash:
        raise InvalidBundle(f"The process that tried the bundle {crash}. Export it again.") from crash
    return folder


def _try_bundle(_: Send, folder: Path) -> ModelInfo:
    """In a child process, since an imported graph could hang or crash whoever runs it."""
    try:
        pipeline = Pipeline(ResolvedModel(folder.name, 0, folder), Settings())
        return pipeline.warm_up(diverse=True).model
    except (InvalidBundle, Unavailable):
        raise
    except Exception as error:
        raise InvalidBundle(
            f"The bundle's files are whole, but it does not load: {str(error)[:300]}. Export it again."
        ) from error
