"""Rebuilds the shipped models from a folder of COCO. An interrupted run goes on where it stopped."""

import argparse
from pathlib import Path

from grouptalk.settings import Settings
from grouptalk_models.training.hardware import prepare_device
from recipes import fast, general
from recipes.foundation import lay_foundation

_RECIPES = {"general": general.build, "fast": fast.build}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--only", choices=_RECIPES, help="fast needs an earlier run of general")
    parser.add_argument(
        "--work", type=Path, default=Settings().cache / "recipes", help="features and checkpoints"
    )
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "models" / "pretrained")
    options = parser.parse_args()

    device = prepare_device(Settings())
    foundation = lay_foundation(options.coco, options.work, device)
    for name in [options.only] if options.only else _RECIPES:
        _RECIPES[name](foundation, options.work, options.output / name, device)


if __name__ == "__main__":
    main()
