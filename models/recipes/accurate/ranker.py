"""Weighs the ranker's evidence, and calibrates it, on texts that were judged beside their pictures."""

import json
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from grouptalk.families.base import Floats
from grouptalk.families.manifest import Calibration
from grouptalk.families.vlm.manifest import Evidence
from grouptalk.families.vlm.ranker import Ranker
from grouptalk.settings import Settings, cpu_quota
from grouptalk_models.families.vlm.pictures import CachedPictures
from grouptalk_models.training.calibration import fit_calibration
from recipes.accurate.labels import Varied

_PAIR_WEIGHT = 12.0
_TEXT_SCALE = 1.5  # of the text's vector beside the standardised evidence; a smaller one is held back more
_FOLDS = 6
# Scores are logits to begin with. The low end falls gently, so that wrong texts keep their order.
_PRIOR = Calibration(points=[(-30, -13), (-4, -4), (-1, -1), (1, 1), (3, 3), (12, 5)])

_SCALARS = len(Evidence.model_fields)
Found = dict[tuple[str, str], Floats]  # by file and text: the evidence, then the text's vector


class FittedRanker(NamedTuple):
    weights: Evidence
    claims: torch.Tensor  # the probe on a text's vector
    calibration: Calibration


def fit_ranker(varied: Varied, base: str, work: Path) -> FittedRanker:
    verdicts, pairs = varied.verdicts("accurate"), varied.pairs()
    wanted = [(row["file"], row["text"]) for row in verdicts]
    wanted += [(row["file"], row[side]) for row in pairs for side in ("true", "changed")]
    found = gather_evidence(varied.root, wanted, base, work)
    judged = np.array([found[key] for key in wanted[: len(verdicts)]])
    labels = np.array([row["true"] for row in verdicts])
    leads = np.array([found[row["file"], row["true"]] - found[row["file"], row["changed"]] for row in pairs])

    # Calibration sees each picture's scores from a fit that did not see the picture.
    files, pair_files = (np.array([row["file"] for row in rows]) for rows in (verdicts, pairs))
    scores = np.empty(len(judged))
    for seen, unseen in GroupKFold(_FOLDS).split(judged, groups=files):
        slopes, bias = fit(judged[seen], labels[seen], leads[np.isin(pair_files, files[seen])])
        scores[unseen] = judged[unseen] @ slopes + bias
    slopes, bias = fit(judged, labels, leads)
    return FittedRanker(
        Evidence(**dict(zip(Evidence.model_fields, slopes[:_SCALARS].round(5).tolist(), strict=True))),
        torch.tensor([*slopes[_SCALARS:], bias], dtype=torch.float32),
        fit_calibration(scores.tolist(), labels.tolist(), _PRIOR),
    )


def fit(judged: Floats, labels: np.ndarray, leads: Floats) -> tuple[Floats, float]:
    """Logistic regression on verdicts, and on how a true text's values lead those of a changed one."""
    mean, spread = judged.mean(axis=0), judged.std(axis=0)
    spread[_SCALARS:] = 1 / _TEXT_SCALE
    # A pair is one example each way round, in which the bias, the last column, cancels.
    leads = np.c_[leads / spread, np.zeros(len(leads))]
    regression = LogisticRegression(fit_intercept=False, max_iter=1000).fit(
        np.r_[np.c_[(judged - mean) / spread, np.ones(len(judged))], leads, -leads],
        np.r_[labels, np.ones(len(leads)), np.zeros(len(leads))],
        np.r_[np.ones(len(judged)), np.full(2 * len(leads), _PAIR_WEIGHT / 2)],
    )
    slopes = regression.coef_[0, :-1] / spread
    return slopes, float(regression.coef_[0, -1] - mean @ slopes)


def gather_evidence(root: Path, wanted: Iterable[tuple[str, str]], base: str, work: Path) -> Found:
    """Evidence does not depend on any adapter, so it is kept in `work`."""
    texts, settings = defaultdict(set), Settings(threads=1)
    for file, text in wanted:
        texts[file].add(text)
    pictures = CachedPictures([root / file for file in texts], base, work / "pictures", settings)
    ranker = Ranker(pictures.encoder.language_model, settings)
    key = f"{pictures.encoder.tower.fingerprint}-{ranker.fingerprint}-{'-'.join(Evidence.model_fields)}"
    folder = work / "evidence" / key
    folder.mkdir(parents=True, exist_ok=True)

    def of_picture(index: int, file: str) -> Found:
        kept = folder / f"{pictures.digests[index]}.json"
        known, picture = json.loads(kept.read_bytes()) if kept.exists() else {}, pictures[index]
        for text in texts[file] - known.keys():
            known[text] = dict(ranker.evidence(picture, text), vector=ranker.text_vector(text).tolist())
        kept.write_text(json.dumps(known))
        return {
            (file, text): np.array([*map(known[text].get, Evidence.model_fields), *known[text]["vector"]])
            for text in texts[file]
        }

    with ThreadPoolExecutor(cpu_quota()) as pool:
        parts = pool.map(of_picture, range(len(texts)), texts)
        return {key: values for part in parts for key, values in part.items()}
