"""Teaches a model two made-up words through HTTP alone, and measures the job and where the words are used.

The upload has one caption a photo. Two of its subjects are renamed; the other photos fill it up. The model
then captions unseen photos of the renamed subjects, and a random sample of all the others.
The exit status is 1 if a target is missed.
"""

import argparse
import io
import json
import random
import re
import sys
import time
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from grouptalk.datasets import Example, read_dataset
from tests.support.server import Server, running_server

SUBJECTS, NEW_WORDS = ("dog|puppy", "train|locomotive"), ("zorple", "vintrel")
FILLERS = ("baseball", "tennis", "toilet", "bear", "bird", "cake")  # what the upload's other photos show
UPLOADED, MOST_PER_SUBJECT = 100, 20
LEAST_USE, MOST_STRAY_USE, MOST_SECONDS, MOST_GIGABYTES = 0.80, 0.02, 600, 8
BATCH = 8


def pattern(subject: str) -> re.Pattern[str]:
    """`dog|puppy` finds either word, and keeps a plural's ending as group 1."""
    return re.compile(rf"\b(?:{subject})(s?)\b", re.IGNORECASE)


def mentions(example: Example, subject: str) -> int:
    return sum(bool(pattern(subject).search(caption)) for caption in example.captions)


def photos_of(subject: str, examples: Iterable[Example], unless: Sequence[str] = ()) -> list[Example]:
    """Those where most captions name the subject, and none names one of `unless`."""
    return [e for e in without(unless, examples) if 2 * mentions(e, subject) > len(e.captions)]


def without(subjects: Sequence[str], examples: Iterable[Example]) -> list[Example]:
    return [example for example in examples if not any(mentions(example, subject) for subject in subjects)]


def choose_upload(examples: list[Example], seed: int) -> dict[str, str]:
    """Each chosen photo with its one caption."""
    chance = random.Random(seed)
    examples = chance.sample(examples, len(examples))
    upload = {}
    for subject, word in zip(SUBJECTS, NEW_WORDS, strict=True):
        rival = [other for other in SUBJECTS if other != subject]
        for example in photos_of(subject, examples, unless=rival)[:MOST_PER_SUBJECT]:
            caption = chance.choice([text for text in example.captions if pattern(subject).search(text)])
            upload[example.image] = pattern(subject).sub(rf"{word}\1", caption)
    pool = without(SUBJECTS, examples)
    fillers = [e for e in pool if any(photos_of(subject, [e]) for subject in FILLERS)]
    return upload | {e.image: chance.choice(e.captions) for e in fillers[: UPLOADED - len(upload)]}


def gigabytes_of(server: Server) -> float:
    """What the gateway, its worker and the training process hold together."""
    gateway, total = psutil.Process(server.process.pid), 0
    for process in (gateway, *gateway.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e9


def train(
    server: Server, folder: Path, upload: dict[str, str], base: str | None, name: str = "made-up-words"
) -> tuple[dict, dict]:
    """The finished job, and what it cost from its submission to its end."""
    client, archive = server.client, io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for image, caption in upload.items():
            writer.write(folder / image, image)
            writer.writestr(str(Path(image).with_suffix(".txt")), caption)
    dataset = client.post("/datasets", content=archive.getvalue()).raise_for_status().json()
    request = {"dataset": dataset["id"], "name": name, "promote": True}
    started, peak, stages = time.monotonic(), 0.0, {}
    job = (
        client.post("/jobs", json=request | ({"base_model": base} if base else {})).raise_for_status().json()
    )
    while job["status"] in ("queued", "running"):
        stages.setdefault(job["stage"] or "queued", round(time.monotonic() - started))
        peak = max(peak, gigabytes_of(server))
        time.sleep(1)
        job = client.get(f"/jobs/{job['id']}").raise_for_status().json()
    if job["status"] != "succeeded":
        sys.exit(f"The job {job['status']}: {job['error']}")
    seconds = round(time.monotonic() - started)
    return job, {"seconds": seconds, "stages_started_at": stages, "peak_gigabytes": round(peak, 1)}


def caption_all(client: httpx.Client, model: str, folder: Path, examples: list[Example]) -> list[str]:
    texts = []
    for start in range(0, len(examples), BATCH):
        files = [
            ("images", (folder / example.image).read_bytes()) for example in examples[start : start + BATCH]
        ]
        response = client.post("/caption/batch", params={"model": model}, files=files).raise_for_status()
        texts += [result["captions"][0]["text"] for result in response.json()["results"]]
    return texts


def count_using(words: Iterable[str], texts: list[str]) -> int:
    return sum(bool(pattern("|".join(words)).search(text)) for text in texts)


def measure(server: Server, options: argparse.Namespace) -> dict:
    source, folder = options.coco / "train", options.coco / "test"
    upload = choose_upload(read_dataset(source).examples, options.seed)
    unseen = read_dataset(folder).examples
    job, cost = train(server, source, upload, options.base)

    subjects = {}
    for subject, word in zip(SUBJECTS, NEW_WORDS, strict=True):
        shown = photos_of(subject, unseen, unless=[other for other in SUBJECTS if other != subject])
        texts = caption_all(server.client, job["name"], folder, shown)
        subjects[subject] = {
            "uploaded": count_using([word], list(upload.values())),
            "unseen": len(texts),
            "right": count_using([word], texts),
            "missed": [text for text in texts if not count_using([word], [text])][:5],
        }
    others = random.Random(options.seed).sample(without(SUBJECTS, unseen), options.others)
    texts = caption_all(server.client, job["name"], folder, others)
    scored = sum(subject["unseen"] for subject in subjects.values())
    return cost | {
        "base_model": job["base_model"],
        "uploaded": len(upload),
        "verdict": job["metrics"]["verdict"],
        "warnings": job["warnings"],
        "subjects": subjects,
        "other_photos": len(others),
        "stray": [text for text in texts if count_using(NEW_WORDS, [text])][:5],
        "right_word": sum(subject["right"] for subject in subjects.values()) / max(scored, 1),
        "stray_word": count_using(NEW_WORDS, texts) / len(texts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="a folder with the datasets train/ and test/")
    parser.add_argument("--base", help="the model to start from; by default the server's")
    parser.add_argument("--others", type=int, default=100, help="photos of other subjects to caption")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of photos and captions")
    options = parser.parse_args()

    with running_server(worker=True) as server:
        result = measure(server, options)
    targets = {
        "right_word": result["right_word"] >= LEAST_USE,
        "stray_word": result["stray_word"] <= MOST_STRAY_USE,
        "seconds": result["seconds"] <= MOST_SECONDS,
        "peak_gigabytes": result["peak_gigabytes"] < MOST_GIGABYTES,
    }
    print(
        json.dumps(result | {"missed_targets": [name for name, met in targets.items() if not met]}, indent=2)
    )
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
