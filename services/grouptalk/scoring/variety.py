"""How much an image's captions differ from each other: mBLEU and Div-n (Wang et al. 2016)."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from grouptalk.scoring.bleu import corpus_bleu
from grouptalk.scoring.ngrams import MAX_ORDER, Ngram, ngrams, tokens


def variety(caption_sets: Sequence[Sequence[str]]) -> dict[str, float]:
    """Score K captions per image, in the describers' order; K is at least 2. Scores run from 0 to 1.

    `mbleu_n` is each describer's corpus BLEU against the others, averaged; `mbleu_n_per_image` is the
    paper's mean of sentence BLEU. Low is varied. `div_n` is the share of an image's n-grams that differ.
    """
    images = [[tokens(caption) for caption in captions] for captions in caption_sets]
    by_describer = [
        [(captions[k], captions[:k] + captions[k + 1 :]) for captions in images]
        for k in range(len(images[0]))
    ]
    of_corpus = [corpus_bleu(pairs) for pairs in by_describer]
    of_sentences = [corpus_bleu([pair]) for pairs in by_describer for pair in pairs]
    scores = {}
    for order in range(1, MAX_ORDER + 1):
        scores[f"mbleu_{order}"] = fmean(bleu[order - 1] for bleu in of_corpus)
        scores[f"mbleu_{order}_per_image"] = fmean(bleu[order - 1] for bleu in of_sentences)
        scores[f"div_{order}"] = fmean(_distinct_share(captions, order) for captions in images)
    return scores


def _distinct_share(captions: Sequence[Sequence[str]], order: int) -> float:
    counts: Counter[Ngram] = sum((ngrams(words, order) for words in captions), Counter())
    return len(counts) / counts.total() if counts else 1.0
