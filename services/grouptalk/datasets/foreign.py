"""The folders and pictures that other programs keep among people's photos."""

import os
import re
from pathlib import Path

_NAMES = re.compile(
    r"""
    # Thumbnails, bins and snapshots of Synology, QNAP, NetApp, Samba, Windows, macOS and Linux
    @(?:eaDir|tmp|sharebin|sharesnap|Recycle|Recently-Snapshot|Transcode|__thumb|GMT-.*)
    | \#(?:recycle|snapshot) | ~snapshot | \$RECYCLE\.BIN | RECYCLER | System\ Volume\ Information
    | __MACOSX | Network\ Trash\ Folder | Backups\.backupdb | lost\+found
    # Libraries and previews of Apple's programs, Lightroom, Capture One and Eagle
    | .+\.(?:photos?library|aplibrary|migrated(?:photo|aperture)library|imovielibrary|fcpbundle)
    | .+\.(?:lrdata|lrlibrary|lrcat-data|cocatalog|library)
    | iPhoto\ Library | iPod\ Photo\ Cache | CaptureOne | node_modules | site-packages | __pycache__
    # OneTrainer's masks and conditioning images
    | .+-(?:mask|cond)label\.png
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Files that mark a folder: Immich's storage, any cache, and a macOS application.
_MARKERS = (".immich", "CACHEDIR.TAG", "Contents/Info.plist")


def is_foreign(path: Path | os.DirEntry[str]) -> bool:
    if _NAMES.fullmatch(path.name):
        return True
    # The functions of os.path answer False where a folder cannot be entered.
    return os.path.isdir(path) and any(os.path.lexists(Path(path, name)) for name in _MARKERS)  # noqa: PTH112
