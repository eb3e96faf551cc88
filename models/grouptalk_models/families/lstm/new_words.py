"""A first guess at the embeddings of words that the base model lacks."""

from collections import Counter, defaultdict

import torch
from torch.nn.functional import pad

from grouptalk.families.lstm.vocabulary import END, UNKNOWN
from grouptalk_models.families.lstm.corpus import Corpus
from grouptalk_models.families.lstm.network import CaptionModel

_MAX_CAPTIONS = 4096
_BATCH_SIZE = 64
_CLEAR_CHANCE, _CLEAR_SHARE, _MIN_USES = 0.2, 0.12, 2
_HEAD_START = -3.0  # a new word starts well behind the word that it is modelled on


@torch.no_grad()
def guess_embeddings(model: CaptionModel, corpus: Corpus, known_words: int) -> dict[int, list[int]]:
    """Start each new word as a blend of the words that the base model would have said in its stead.

    A new name for a giraffe then follows the grammar of "giraffe" in every describer from the first step.
    Returns, for each new word that clearly stands for some known ones, which they are.
    """
    model.eval()
    known = slice(UNKNOWN + 1, known_words)
    table = torch.cat([model.embedding[known], model.word_bias[known, None]], dim=1)
    totals = table.new_zeros(len(model.embedding), table.shape[1])
    said_instead: defaultdict[int, Counter[int]] = defaultdict(Counter)
    counts = table.new_zeros(len(model.embedding))
    with_new_words = (corpus.words >= known_words).any(dim=1).nonzero()[:, 0]
    rows = with_new_words[torch.randperm(len(with_new_words))[:_MAX_CAPTIONS]]
    for batch in map(corpus.batch, rows.split(_BATCH_SIZE) if len(rows) else ()):
        is_new = batch.words >= known_words
        before = pad(batch.words.masked_fill(is_new, UNKNOWN)[:, :-1], (1, 0), value=END)
        queries, _ = model.describers[0](model.embed(before), model.context(batch.images))
        expected = model.logits(queries, model.ranker.hints(batch.images, known), known)[is_new].softmax(
            dim=1
        )
        totals.index_add_(0, batch.words[is_new], expected @ table)
        likeliest = expected.max(dim=1)
        for new, chance, old in zip(
            batch.words[is_new].tolist(), *(part.tolist() for part in likeliest), strict=True
        ):
            said_instead[new][old + known.start] += chance >= _CLEAR_CHANCE
        counts += torch.bincount(batch.words[is_new], minlength=len(counts))
    guesses = totals[known_words:] / counts[known_words:, None].clamp(min=1)
    model.embedding[known_words:] = guesses[:, :-1] + 0.2 * model.embedding[known_words:]
    model.word_bias[known_words:] = guesses[:, -1] + _HEAD_START
    return {
        new: [
            old for old, times in olds.items() if times >= max(_MIN_USES, _CLEAR_SHARE * float(counts[new]))
        ]
        for new, olds in said_instead.items()
    }
