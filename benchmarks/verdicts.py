"""Checks through HTTP, with default settings, that small jobs do no harm and get the right verdict.

`variety` trains on 30 photos with one ordinary caption each, and measures the describers' overlap on others.
The other cases upload shuffled captions, a consistent new style, and that style on only 12 photos.
The exit status is 1 if a target is missed.
"""

import argparse
import json
import random
import sys
from pathlib import Path

import httpx

from benchmarks.retraining import train
from grouptalk.bundles import SHIPPED_VERSIONS, Bundle, shipped_path
from grouptalk.bundles.trained_pictures import trained_pictures
from grouptalk.datasets import read_dataset
from grouptalk.images.fingerprints import fingerprints, is_among
from grouptalk.scoring import variety
from tests.support.server import Server, running_server

PHOTOS = {"variety": 30, "shuffled": 40, "style": 60, "few": 12}
RIGHT_VERDICTS = {"shuffled": ["worse"], "style": ["better"], "few": ["unclear", "better"]}
MOST_OVERLAP_GAINED = 0.10


def choose_upload(folder: Path, case: str, seed: int) -> dict[str, str]:
    """Photos that no shipped model was trained on, each with one caption."""
    examples, chance = read_dataset(folder).examples, random.Random(seed)
    prints = fingerprints([folder / example.image for example in examples])
    seen = sum(is_among(prints, trained_pictures(Bundle.open(shipped_path(n)))) for n in SHIPPED_VERSIONS)
    chosen = chance.sample(
        [e for e, is_seen in zip(examples, seen, strict=True) if not is_seen], PHOTOS[case]
    )
    captions = [chance.choice(example.captions).strip() for example in chosen]
    if case == "shuffled":
        chance.shuffle(captions)
    elif case != "variety":
        captions = [f"Archive photo showing {text.lower().rstrip(' .')}, in colour." for text in captions]
    return {example.image: caption for example, caption in zip(chosen, captions, strict=True)}


def overlap(client: httpx.Client, model: str, files: list[Path]) -> float:
    """mBLEU-4 of what `diverse=true` serves. A describer that has nothing else to say repeats the best."""
    describers = len(client.get(f"/models/{model.partition(':')[0]}").json()["versions"][0]["describers"])
    sets = []
    for file in files:
        answer = client.post("/caption", params={"model": model, "diverse": True}, content=file.read_bytes())
        captions = answer.raise_for_status().json()["captions"]
        said = {caption["describer"]: caption["text"] for caption in captions}
        sets.append([said.get(k, captions[0]["text"]) for k in range(describers)])
    return variety(sets)["mbleu_4"]


def measure(server: Server, case: str, options: argparse.Namespace) -> dict:
    source, folder = options.coco / "train", options.coco / "test"
    job, cost = train(server, source, choose_upload(source, case, options.seed), options.base, name=case)
    result = {
        "case": case,
        "base_model": job["base_model"],
        "seconds": cost["seconds"],
        "verdict": job["metrics"]["verdict"],
        "explanation": job["metrics"]["explanation"],
        "warnings": [warning["message"] for warning in job["warnings"]],
    }
    if case != "variety":
        return result | {"met": result["verdict"] in RIGHT_VERDICTS[case]}
    files = [folder / example.image for example in read_dataset(folder).examples[: options.others]]
    before, after = (overlap(server.client, model, files) for model in (job["base_model"], job["name"]))
    return result | {"mbleu_4": [before, after], "met": after - before <= MOST_OVERLAP_GAINED}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="a folder with the datasets train/ and test/")
    parser.add_argument("--base", help="the model to start from; by default the server's")
    parser.add_argument("--cases", nargs="+", choices=PHOTOS, default=list(PHOTOS))
    parser.add_argument("--others", type=int, default=40, help="photos on which variety is measured")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of photos and captions")
    parser.add_argument("--home", type=Path, help="a new data folder, to keep the models, named by case")
    options = parser.parse_args()

    results = []
    settings = {"default_model": options.base} if options.base else {}
    with running_server(options.home, worker=True, **settings) as server:
        for case in options.cases:
            results.append(measure(server, case, options))
            print(json.dumps(results[-1], indent=2, ensure_ascii=False), flush=True)
    sys.exit(not all(result["met"] for result in results))


if __name__ == "__main__":
    main()
