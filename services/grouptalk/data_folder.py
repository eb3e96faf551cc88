"""The data folder holds users' pictures, captions and keys, so only its owner may look into it."""

import stat
from contextlib import suppress
from pathlib import Path

ADMIN_KEY_FILE = "admin-key"

_FOLDERS = ("datasets", "models", "jobs", "tmp", "training", "caption-runs", "servers")


def make_private(home: Path) -> Path:
    """Make the data folder, or close an existing one to other users. Call it before writing there."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not _close(home):
        for name in _FOLDERS:
            with suppress(OSError):  # whoever writes there reports it
                (home / name).mkdir(mode=0o700, exist_ok=True)
                _close(home / name)
    return home


def _close(folder: Path) -> bool:
    """False for a folder that is not ours to close: one like /tmp, or a volume that another user owns."""
    mode = stat.S_IMODE(folder.stat().st_mode)
    if mode & 0o077 and not mode & stat.S_ISVTX:
        with suppress(OSError):
            folder.chmod(mode & ~0o077)
    return not folder.stat().st_mode & 0o077
