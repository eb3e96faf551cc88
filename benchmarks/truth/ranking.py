"""Whether `/rank` notices one changed word, and agrees with Flickr8k's experts."""

import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from scipy.stats import kendalltau

from benchmarks.truth.systems import System
from recipes.accurate.labels import read_rows

PAIRS = Path(__file__).with_name("pairs.jsonl.gz")  # model-written, for the test pictures


def changed_words(model: str, varied: Path, work: Path) -> dict[str, dict[str, float]]:
    """For each kind of change, the share of pairs in which the true sentence wins."""
    pairs = defaultdict(list)
    for row in read_rows(PAIRS):
        pairs[varied / row["file"]].append(row)
    texts = [[row[side] for row in rows for side in ("true", "changed")] for rows in pairs.values()]
    wins = defaultdict(list)
    for rows, scores in zip(pairs.values(), System(model, list(pairs), work).rank(texts), strict=True):
        for row, true, changed in zip(rows, scores[::2], scores[1::2], strict=True):
            wins[row["kind"]].append(true > changed)
    return {kind: {"of": len(won), "true_wins": round(fmean(won), 3)} for kind, won in sorted(wins.items())}


def expert_agreement(model: str, flickr8k: Path, work: Path, count: int | None = None) -> float:
    """Kendall's tau-c against three experts' grades, on `count` photos, less each one's own captions."""
    texts = dict(line.split("\t") for line in (flickr8k / "Flickr8k.token.txt").read_text().splitlines())
    judged = defaultdict(list)
    for name, key, *grades in map(str.split, (flickr8k / "ExpertAnnotations.txt").read_text().splitlines()):
        if not key.startswith(name):
            judged[name].append((texts[key], grades))
    names = random.Random(0).sample(sorted(judged), len(judged))[:count]
    system = System(model, [flickr8k / "images" / name for name in names], work)
    scores = system.rank([[text for text, _ in judged[name]] for name in names])
    pairs = [
        (score, int(grade))
        for name, own in zip(names, scores, strict=True)
        for score, (_, grades) in zip(own, judged[name], strict=True)
        for grade in grades
    ]
    return round(float(kendalltau(*zip(*pairs, strict=True), variant="c").statistic), 3)
