"""Training in this process, with checkpoints in the data folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from grouptalk.bundles import Bundle
from grouptalk.errors import Conflict, MissingExtra
from grouptalk.settings import Settings
from grouptalk_cli.dataset import trainable_dataset
from grouptalk_cli.files import digest
from grouptalk_cli.progress import ProgressBar
from grouptalk_cli.terminal import tell
from grouptalk_cli.training.request import TrainingRequest
from grouptalk_store import Store
from grouptalk_store.catalog import ModelCatalog
from grouptalk_store.home import remove_tree
from grouptalk_store.jobs import NEEDS_TORCH, has_torch


def train_here(request: TrainingRequest) -> tuple[dict[str, Any], dict[str, Any]]:
    """The published version and its metrics, in the API's JSON."""
    if not has_torch():
        raise MissingExtra(f"{NEEDS_TORCH} Or train on a server that has it, with --server.")
    settings = Settings()
    store = Store(settings)
    base = _base(request, settings)
    store.models.page()  # so that a database that is down shows now, not after the training
    with (
        _workshop(settings.home / "training" / request.name) as workshop,
        trainable_dataset(request.dataset, request.caption_column, from_scratch=base is None) as dataset,
    ):
        run = workshop / digest([dataset.examples, request.options.model_dump(), base and base.digest])
        if run.exists():
            tell("Going on from the checkpoint of an interrupted run.")
        (run / "work").mkdir(parents=True, exist_ok=True)
        remove_tree(run / "bundle")

        from grouptalk_models.pipeline import train_model

        with ProgressBar() as bar:
            report = train_model(
                dataset,
                request.options,
                base=base,
                work_dir=run / "work",
                output=run / "bundle",
                settings=settings,
                on_progress=lambda now: bar.update(now.stage, now.fraction, now.seconds_left),
            )
        version = store.models.publish(request.name, run / "bundle", promote=request.promote)
    return version.model_dump(mode="json"), report.model_dump(exclude={"samples"})


def _base(request: TrainingRequest, settings: Settings) -> Bundle | None:
    if request.from_scratch:
        return None
    found = ModelCatalog(settings).resolve(request.base_model)
    base = Bundle.open(found.path)
    request.check_encoder(found.name, base.manifest.encoder.name)
    return base


@contextmanager
def _workshop(folder: Path) -> Iterator[Path]:
    """The checkpoints of one name. They stay until a run succeeds, so that a mistyped option loses none."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f".{folder.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise Conflict(
            f"Another `grouptalk train` is training {folder.name}. Wait, or use another name."
        ) from None
    try:
        yield folder
        remove_tree(folder)
    except KeyboardInterrupt:
        tell("Stopped. The same command goes on from the last checkpoint.")
        raise
    finally:
        lock.release()
