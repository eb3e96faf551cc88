"""Calibrates `general` and `fast` on their captions of everyday pictures, judged beside the pictures.

Training calibrates on photos like its own, where these models are right far more often.
"""

import argparse
from itertools import groupby
from pathlib import Path

from grouptalk.bundles import Bundle, shipped_path
from grouptalk.images import decode_image
from grouptalk.settings import Settings
from grouptalk_models.training.calibration import fit_calibration
from grouptalk_models.training.manifests import write_manifest
from recipes.accurate.labels import Varied

_PRIOR_STRENGTH = 0.05  # the verdicts are many, and should decide


def recalibrate(name: str, varied: Varied) -> None:
    bundle = Bundle.open(shipped_path(name))
    model, scores, labels = bundle.load_model(Settings()), [], []
    for file, group in groupby(varied.verdicts(name), lambda row: row["file"]):
        rows, (picture,) = list(group), model.encode(decode_image(varied.root / file).pixels[None])
        if model.is_describable(picture):  # else the engine lowers the confidence itself
            scores += model.score(picture, [row["text"] for row in rows])
            labels += [row["true"] for row in rows]
    # From the family's own prior, so that a second run changes nothing.
    prior = type(bundle.manifest.calibration)(agreement_weight=bundle.manifest.calibration.agreement_weight)
    calibration = fit_calibration(scores, labels, prior, prior_strength=_PRIOR_STRENGTH)
    write_manifest(bundle.path, bundle.manifest.model_copy(update={"calibration": calibration}))
    print(f"{name}: {sum(labels)} of {len(labels)} captions are true; {calibration.points}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("varied", type=Path)
    varied = Varied(parser.parse_args().varied)
    for name in ("general", "fast"):
        recalibrate(name, varied)


if __name__ == "__main__":
    main()
