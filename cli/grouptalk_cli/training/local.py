"""Training in this process, with checkpoints in the data folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grouptalk.bundles import Bundle
from grouptalk.data_folder import make_private
from grouptalk.errors import MissingExtra
from grouptalk.settings import Settings
from grouptalk.subjects import check_can_recognise
from grouptalk.training import NOT_COMPARED, NOT_PROMOTED, may_promote
from grouptalk_cli.dataset import trainable_dataset
from grouptalk_cli.files import digest, locked
from grouptalk_cli.progress import ProgressBar
from grouptalk_cli.terminal import tell
from grouptalk_cli.training.request import TrainingRequest
from grouptalk_store import Store
from grouptalk_store.catalog import ModelCatalog
from grouptalk_store.home import remove_tree
from grouptalk_store.jobs import NEEDS_TORCH, has_torch


def train_here(request: TrainingRequest) -> dict[str, Any]:
    """The published version with its metrics and warnings, in the API's JSON."""
    if not has_torch():
        raise MissingExtra(f"{NEEDS_TORCH} Or train on a server that has it, with --server.")
    settings = Settings()
    store = Store(settings)
    catalog = ModelCatalog(settings, store)
    found = (
        None
        if request.from_scratch
        else catalog.resolve_base(request.base_model, request.options, request.name)
    )
    base = Bundle.open(found.path, found.digest) if found else None
    request.options.encoder_for(base.manifest.encoder.name if base else None)
    if base and request.subjects:
        check_can_recognise(base.manifest.encoder.name)
    make_private(settings.home)
    store.models.page()  # so that a database that is down shows now, not after the training
    with (
        _workshop(settings.home / "training" / request.name) as workshop,
        trainable_dataset(
            request.dataset, request.caption_column, subjects=request.subjects, from_scratch=base is None
        ) as dataset,
    ):
        run = workshop / digest([dataset.examples, request.options.model_dump(), base and base.digest])
        if run.exists():
            tell("Going on from the checkpoint of an interrupted run.")
        (run / "work").mkdir(parents=True, exist_ok=True)
        remove_tree(run / "bundle")

        from grouptalk_models.pipeline import train_model

        live = catalog.live_version(request.name)
        with ProgressBar() as bar:
            report = train_model(
                dataset,
                request.options,
                base=base,
                base_name=f"{found.name}:{found.version}" if found else "",
                live=live,
                work_dir=run / "work",
                output=run / "bundle",
                settings=settings,
                on_progress=lambda now: bar.update(now.stage, now.fraction, now.seconds_left),
            )
        is_compared = catalog.live_version(request.name) == live
        promote = is_compared and may_promote(request.promote, report.verdict)
        version = store.models.publish(request.name, run / "bundle", promote=promote, metrics=report)
    held_back = NOT_PROMOTED if is_compared else NOT_COMPARED
    warnings = [*report.warnings, *([held_back] if request.promote and not version.live else [])]
    return {
        "model": version.model_dump(mode="json"),
        "metrics": report.model_dump(exclude={"samples", "warnings"}),
        "warnings": [warning.model_dump() for warning in warnings],
    }


@contextmanager
def _workshop(folder: Path) -> Iterator[Path]:
    """The checkpoints of one name. They stay until a run succeeds, so that a mistyped option loses none."""
    busy = f"Another `grouptalk train` is training {folder.name}. Wait, or use another name."
    with locked(folder.with_name(f".{folder.name}.lock"), busy):
        try:
            yield folder
        except KeyboardInterrupt:
            tell("Stopped. The same command goes on from the last checkpoint.")
            raise
        remove_tree(folder)
