"""Rebuilds the shipped models from a folder of COCO. An interrupted run goes on where it stopped."""

import argparse
from pathlib import Path

from grouptalk.settings import Settings
from grouptalk_models.training.hardware import prepare_device
from recipes import fast, general
from recipes.foundation import lay_foundation
from recipes.stages import Run

_RECIPES = {"general": general.build, "fast": fast.build}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--only", choices=_RECIPES, help="build one model")
    parser.add_argument("--effort", type=int, default=2, help="the size of batches and rounds; 1 is quickest")
    parser.add_argument(
        "--work", type=Path, default=Settings().cache / "recipes", help="features and checkpoints"
    )
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "pretrained")
    options = parser.parse_args()

    run = Run(options.work, prepare_device(Settings()), options.effort)
    foundation = lay_foundation(options.coco, run.work, run.device)
    for name in [options.only] if options.only else _RECIPES:
        _RECIPES[name](foundation, run, options.output / name)


if __name__ == "__main__":
    main()
