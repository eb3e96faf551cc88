"""What the ranking objective and its paper's three proposals are worth."""

from functools import partial
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.papers.lab import Lab
from grouptalk.bundles import Bundle, shipped_path
from grouptalk.scoring import accuracy
from grouptalk.scoring.meteor import meteor_scores
from grouptalk.settings import Settings
from grouptalk_models.training.plan import Objectives
from recipes.text_tower import embed_texts

SEEDS = (0, 1, 2)
OFF = Objectives(ranking_weight=0, similar_batches=False)
Row = dict[str, float]


def base_captions(lab: Lab, seed: int, objectives: Objectives, split: str) -> list[str]:
    compute = lambda: lab.captions(lab.base(seed, objectives), 0, split)  # noqa: E731
    return lab.remembered(("captions", seed, objectives, split), compute)


def dev_row(lab: Lab, objectives: Objectives) -> Row:
    """The retriever here is `general`'s ranker, a student of SigLIP2's text tower that is quick to run."""

    def compute() -> Row:
        captions = base_captions(lab, 0, objectives, "dev")
        model = Bundle.open(shipped_path("general")).load_model(Settings())
        fit = model.match(list(model.from_features(lab.features("siglip2", "dev").numpy())), captions)
        return _scores(captions, lab.references["dev"], torch.from_numpy(fit).T)

    return lab.remembered(("dev", objectives), compute)


def test_rows(lab: Lab, objectives: Objectives) -> list[Row]:
    """One row for each seed, with SigLIP2 itself as the retriever."""
    return lab.remembered(("test", objectives), partial(_test_rows, lab, objectives))


def _test_rows(lab: Lab, objectives: Objectives) -> list[Row]:
    runs = [base_captions(lab, seed, objectives, "test") for seed in SEEDS]
    images, references = normalize(lab.features("siglip2", "test"), dim=1), lab.references["test"]
    return [
        _scores(captions, references, embed_texts(captions, lab.work / "texts.npz", lab.device) @ images.T)
        | {"meteor": meteor}
        for captions, meteor in zip(runs, meteor_scores(runs, references), strict=True)
    ]


def _scores(captions: list[str], references: list[tuple[str, ...]], likeness: Tensor) -> Row:
    """likeness: (captions, images)."""
    ranks = (likeness > likeness.diagonal()[:, None]).sum(dim=1)
    return accuracy(captions, references) | {
        "unique": 100 * len(set(captions)) / len(captions),
        "words": fmean(len(text.split()) for text in captions),
        **{f"recall_{k}": 100 * float((ranks < k).float().mean()) for k in (1, 10)},
    }
