"""The model that a new version is compared with."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from grouptalk.bundles import Bundle
from grouptalk.bundles.catalog import ResolvedModel
from grouptalk.errors import InvalidBundle

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Baseline:
    name: str
    bundle: Bundle


def open_baseline(
    live: ResolvedModel | None, base: Bundle | None, base_name: str, work_dir: Path
) -> Baseline | None:
    """The live version, or else the base. A damaged live version must not stop the job that replaces it."""
    if live:
        name = f"{live.name}:{live.version}"
        if base and base.digest == live.digest:
            return Baseline(name, base)
        try:
            # A copy, since only a job's base is kept from being deleted.
            copy = shutil.copytree(live.path, work_dir / f"live-{live.version}", dirs_exist_ok=True)
            return Baseline(name, Bundle.open(Path(copy), live.digest))
        except (InvalidBundle, FileNotFoundError) as error:
            logger.warning("The new version cannot be compared with %s. %s", name, error)
    return Baseline(base_name, base) if base else None
