"""Caption metrics, computed as the COCO caption scorer computes them."""

from collections.abc import Sequence

from grouptalk.scoring.bleu import corpus_bleu
from grouptalk.scoring.cider import Cider
from grouptalk.scoring.ngrams import tokens
from grouptalk.scoring.rouge import rouge_l
from grouptalk.scoring.variety import variety

__all__ = ["accuracy", "cider_scores", "variety"]


def accuracy(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """BLEU-1..4, ROUGE-L and CIDEr-D, times 100, of one caption per image against its references."""
    pairs = [
        (tokens(candidate), [tokens(text) for text in texts])
        for candidate, texts in zip(candidates, references, strict=True)
    ]
    scores = {f"bleu_{n}": 100 * score for n, score in enumerate(corpus_bleu(pairs), start=1)}
    scores["rouge_l"] = 100 * sum(rouge_l(*pair) for pair in pairs) / len(pairs)
    scores["cider"] = sum(cider_scores(candidates, references)) / len(pairs)
    return scores


def cider_scores(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """CIDEr-D times 100 for each image."""
    cider = Cider(references)
    return [
        100 * cider.score(cider.profile(candidate), [cider.profile(text) for text in texts])
        for candidate, texts in zip(candidates, references, strict=True)
    ]
