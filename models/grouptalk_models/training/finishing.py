"""What can only be measured on the exported graphs: confidence, scores and the describers' habits."""

from collections.abc import Sequence

from grouptalk.bundles import Bundle
from grouptalk.engine.evaluation import Described, describe_all, score_model
from grouptalk.families.base import Floats
from grouptalk.families.lstm.manifest import LstmManifest
from grouptalk.families.lstm.model import LstmModel
from grouptalk.families.manifest import Calibration
from grouptalk.settings import Settings
from grouptalk_models.families.lstm.export.bundle import amend_manifest
from grouptalk_models.training.calibration import calibrate
from grouptalk_models.training.habits import describe_habits


def finish_bundle(
    bundle: Bundle, held_out: Floats, references: Sequence[Sequence[str]], *, prior: Calibration | None = None
) -> tuple[Bundle, list[Described]]:
    """Complete the manifest from the held-out pictures' features; also returns what was said of them."""
    model = LstmModel(bundle.path, bundle.manifest_as(LstmManifest), Settings())
    described = describe_all(model, model.from_features(held_out))
    habits = describe_habits(list(zip(*(image.alone for image in described), strict=True)))
    finished = amend_manifest(
        bundle,
        calibration=calibrate(model, held_out, references, prior or bundle.manifest.calibration),
        scores=score_model(described, references),
        describers=[
            entry.model_copy(update={"description": habit})
            for entry, habit in zip(bundle.manifest.describers, habits, strict=True)
        ],
    )
    return finished, described
