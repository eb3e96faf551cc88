"""Teaches names from a few photos through HTTP alone, and counts the right ones and the false ones.

Half of the subjects are taught, and the other half are their look-alikes. The exit status is 1 if a target is
missed.
"""

import argparse
import io
import json
import random
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

import httpx

from tests.support.retraining import ended_once, events_of
from tests.support.server import running_server

LEAST_RIGHT, MOST_LOOK_ALIKES, MOST_UNRELATED, MOST_SECONDS = 0.80, 0.05, 0.01, 120
MODEL = "names"


def teach(client: httpx.Client, photos: Sequence[Path]) -> tuple[dict, float]:
    """The finished job, and the seconds from the upload to its end."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for photo in photos:
            writer.write(photo, f"{photo.parent.name}/{photo.name}")
    started = time.monotonic()
    upload = client.post("/datasets", params={"subjects": True}, content=archive.getvalue())
    job = client.post("/jobs", json={"dataset": upload.raise_for_status().json()["id"], "name": MODEL})
    events_of(client, job.raise_for_status().json()["id"])  # waits, without taking a core to poll
    return ended_once(client, job.json()["id"], "succeeded"), time.monotonic() - started


def caption(client: httpx.Client, photo: Path) -> str:
    answer = client.post("/caption", params={"model": MODEL}, content=photo.read_bytes())
    return answer.raise_for_status().json()["captions"][0]["text"]


def measure(client: httpx.Client, options: argparse.Namespace) -> dict:
    chance = random.Random(options.seed)
    subjects = sorted(folder.name for folder in (options.subjects / "train").iterdir())
    names = chance.sample(subjects, len(subjects) // 2)
    folders = [sorted((options.subjects / "train" / name).iterdir()) for name in names]
    job, seconds = teach(client, [p for f in folders for p in chance.sample(f, options.photos)])

    tests = sorted(options.subjects.glob("test/*/*"))
    rows = map(json.loads, (options.varied / "labels.jsonl").read_text(encoding="utf-8").splitlines())
    unrelated = [options.varied / row["file"] for row in rows if row["split"] == "test"]
    captions = {photo: caption(client, photo) for photo in tests + unrelated}
    taught = [photo for photo in tests if photo.parent.name in names]
    look_alikes = [photo for photo in tests if photo.parent.name not in names]

    def share_named(photos: list[Path]) -> float:
        return sum(any(name in captions[photo] for name in names) for photo in photos) / len(photos)

    return {
        "base_model": job["base_model"],
        "names": names,
        "verdict": job["metrics"]["explanation"],
        "warnings": job["warnings"],
        "samples": [captions[photo] for photo in taught[::3]],
        "right_name": sum(photo.parent.name in captions[photo] for photo in taught) / len(taught),
        "any_name": share_named(taught),
        "look_alikes_named": share_named(look_alikes),
        "unrelated_named": share_named(unrelated),
        "seconds": round(seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", type=Path, help="train/ and test/, each with a folder for each subject")
    parser.add_argument("varied", type=Path, help="the folder with labels.jsonl")
    parser.add_argument("--base", default="accurate", help="the model to start from")
    parser.add_argument("--photos", type=int, default=5, help="of each name")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of names and photos")
    options = parser.parse_args()

    with running_server(worker=True, default_model=options.base) as server:
        result = measure(server.client, options)
    targets = {
        "right_name": result["right_name"] >= LEAST_RIGHT,
        "look_alikes_named": result["look_alikes_named"] <= MOST_LOOK_ALIKES,
        "unrelated_named": result["unrelated_named"] <= MOST_UNRELATED,
        "seconds": result["seconds"] <= MOST_SECONDS,
    }
    missed = [name for name, met in targets.items() if not met]
    print(json.dumps(result | {"missed_targets": missed}, indent=2))
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
