"""Teaches the ranker what words look like, and what order they come in."""

import warnings
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from grouptalk.families.lstm.vocabulary import END
from grouptalk_models.families.lstm.corpus import Corpus, presence
from grouptalk_models.families.lstm.network import Ranker, sum_of_words
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.phases import Phase

_MAX_CAPTIONS = 100_000
_SOLVER_STEPS = 40
# A sentence's summed vector is drawn towards its image at this length, that of the shipped student's sums.
_IMAGE_LENGTH = 0.5
# In captions' worth of evidence: how firmly a word keeps the vector that it has.
_NEW_WORD_PRIOR, _KNOWN_WORD_PRIOR = 3.0, 100.0
_FLUENCY_BATCH = 64


def solve_word_vectors(words: Tensor, targets: Tensor, priors: Tensor) -> Tensor:
    """Ridge regression from sentences' bags of words to `targets`, by conjugate gradients.

    words: (sentences, time); targets: (sentences, dim); priors: (vocabulary,). Returns (vocabulary, dim).
    """
    rows, positions = presence(words).nonzero().T
    entries = torch.stack([rows, words[rows, positions]])
    with warnings.catch_warnings(action="ignore"):  # torch calls its sparse tensors a beta
        bags = torch.sparse_coo_tensor(entries, torch.ones(len(rows)), (len(words), len(priors))).coalesce()
        gram = torch.sparse.mm(bags.T, bags).to_sparse_csr()
        residual: Tensor = bags.T.to_sparse_csr() @ targets
    diagonal = (torch.bincount(entries[1], minlength=len(priors)) + priors)[:, None]
    solution, direction = torch.zeros_like(residual), residual / diagonal
    error = (residual * direction).sum(dim=0)
    for _ in range(_SOLVER_STEPS):
        change = gram @ direction + priors[:, None] * direction
        step = error / (direction * change).sum(dim=0).clamp(min=1e-20)
        solution += step * direction
        residual = residual - step * change
        error, last_error = (residual.square() / diagonal).sum(dim=0), error
        direction = residual / diagonal + error / last_error.clamp(min=1e-20) * direction
    return solution


@torch.no_grad()
def learn_words(ranker: Ranker, corpus: Corpus, known_words: int) -> None:
    """Fit the vectors of new words to their images, and move those of the first `known_words` a little."""
    rows = torch.randperm(len(corpus))[:_MAX_CAPTIONS]
    words, vectors = corpus.words[rows].long(), ranker.word_vectors.cpu()
    priors = torch.where(torch.arange(len(vectors)) < known_words, _KNOWN_WORD_PRIOR, _NEW_WORD_PRIOR)
    missing = _IMAGE_LENGTH * corpus.images(rows).cpu() - sum_of_words(vectors, words)
    ranker.word_vectors += solve_word_vectors(words, missing, priors).to(ranker.word_vectors.device)


@torch.no_grad()
def scale_hints(ranker: Ranker, images: Tensor, first_word: int) -> None:
    """From `first_word` on, measure likeness to a word in standard deviations over ordinary `images`."""
    vectors = ranker.word_vectors[first_word:]
    variances = ((vectors @ (images.T @ images / len(images))) * vectors).sum(dim=1)
    ranker.hint_scales[first_word:] = torch.where(variances > 1e-12, variances.rsqrt(), 0)


def word_order_phase(trainer: Trainer, steps: int | None = None) -> Phase:
    """A ranker that already knows its language only has the new words to learn."""
    steps = steps or min(1500, trainer.plan.base_steps)
    rate = 3e-4 if trainer.imitation else 5e-3
    work = partial(_learn_word_order, trainer.model.ranker, trainer.corpus, steps, rate)
    return Phase("ranker", steps * trainer.plan.batch_size / 10, work)


def _learn_word_order(ranker: Ranker, corpus: Corpus, steps: int, rate: float) -> None:
    fluency, device = ranker.fluency.train(), ranker.word_vectors.device
    optimizer = torch.optim.Adam(fluency.parameters(), fused=True)
    batches = corpus.batches(corpus.draw(steps * _FLUENCY_BATCH), _FLUENCY_BATCH)
    for step, rows in enumerate(batches):
        words = corpus.words[rows, : int(corpus.lengths(rows).max()) + 1].long()
        shuffled = _shuffle(words)
        shuffled = shuffled[(shuffled != words).any(dim=1)]
        labels = torch.cat([torch.ones(len(words)), torch.zeros(len(shuffled))]).to(device)
        optimizer.param_groups[0]["lr"] = rate * (1 - step / len(batches))
        binary_cross_entropy_with_logits(fluency(torch.cat([words, shuffled]).to(device)), labels).backward()
        optimizer.step()
        optimizer.zero_grad()


def _shuffle(words: Tensor) -> Tensor:
    """Move words a short way or a long one; the padding stays at the end."""
    reach = torch.empty(len(words), 1).uniform_(2, 12)
    positions = torch.arange(words.shape[1]) + reach * torch.randn(words.shape)
    return words.gather(1, positions.masked_fill(words == END, torch.inf).argsort(dim=1, stable=True))
