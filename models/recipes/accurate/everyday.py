"""Chooses the everyday pictures that a job rehearses, and stores the towers' output for them."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from grouptalk.settings import Settings
from grouptalk_models.families.vlm.everyday import save_everyday_pictures
from grouptalk_models.families.vlm.pictures import CachedPictures
from recipes.accurate.describers import Plan
from recipes.accurate.labels import Varied

_COUNT = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("varied", type=Path)
    parser.add_argument("--work", type=Path, default=Settings().cache / "recipes", help="features")
    options, plan = parser.parse_args(), Plan()
    rows = Varied(options.varied).seeds()[: plan.pictures]
    files = [options.varied / row["file"] for row in rows]
    pictures = CachedPictures(files, plan.base, options.work / "pictures", Settings())
    vectors = np.stack([pictures.vector(picture) for picture in range(len(pictures))])
    # The middle one of each cluster, so that few pictures span many subjects.
    chosen = KMeans(_COUNT, n_init=4, random_state=0).fit_transform(vectors).argmin(axis=0)
    features = np.stack([pictures.features(picture) for picture in chosen])
    print(*(f"{rows[picture]['file']}: {rows[picture]['captions'][0]}" for picture in chosen), sep="\n")
    print(save_everyday_pictures(plan.base, features, vectors[chosen], vectors.mean(axis=0)))


if __name__ == "__main__":
    main()
