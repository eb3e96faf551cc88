"""Records the fingerprints of the shipped models' training pictures. Run it after a rebuild."""

import argparse
from pathlib import Path

from grouptalk.bundles import Bundle, shipped_path
from grouptalk.bundles.trained_pictures import SHIPPED_PICTURES
from grouptalk.images.fingerprints import fingerprints
from recipes.accurate.labels import Varied
from recipes.coco import read_coco


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("varied", type=Path)
    options = parser.parse_args()

    coco, varied = read_coco(options.coco), Varied(options.varied)
    count = Bundle.open(shipped_path("accurate")).manifest.training.settings["pictures"]
    seeds = [varied.root / row["file"] for row in varied.seeds()[:count]]
    for family, files in (("lstm", coco.files + coco.uncaptioned), ("vlm", seeds)):
        fingerprints(files).tofile(SHIPPED_PICTURES / f"{family}.bin")


if __name__ == "__main__":
    main()
