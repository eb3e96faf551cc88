"""What can only be measured on the exported graphs: confidence, scores and the describers' habits."""

from collections.abc import Sequence

from grouptalk.bundles import Bundle
from grouptalk.bundles.manifest import Calibration
from grouptalk.engine.evaluation import Described, describe_all, score_model
from grouptalk.families.lstm.model import Panel
from grouptalk.families.lstm.search import Floats
from grouptalk_models.families.lstm.export.bundle import amend_manifest
from grouptalk_models.training.calibration import calibrate
from grouptalk_models.training.habits import describe_habits


def finish_bundle(
    bundle: Bundle, held_out: Floats, references: Sequence[Sequence[str]], *, prior: Calibration | None = None
) -> tuple[Bundle, list[Described]]:
    """Complete the manifest from the held-out pictures' features; also returns what was said of them."""
    panel = Panel(bundle)
    described = describe_all(panel, held_out)
    habits = describe_habits(list(zip(*(image.alone for image in described), strict=True)))
    finished = amend_manifest(
        bundle,
        calibration=calibrate(panel, held_out, references, prior or bundle.manifest.calibration),
        scores=score_model(described, references),
        describers=[
            entry.model_copy(update={"description": habit})
            for entry, habit in zip(bundle.manifest.describers, habits, strict=True)
        ],
    )
    return finished, described
