"""A bag-of-words student of SigLIP2's text tower, which embeds all of COCO's captions in seconds."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from grouptalk.families.lstm.vocabulary import Vocabulary
from grouptalk.scoring.ngrams import tokens
from grouptalk.text import split_words
from grouptalk_models.families.lstm.corpus import pad
from grouptalk_models.families.lstm.ranker_fit import solve_word_vectors
from recipes.lexicon import subject_prompts
from recipes.text_tower import as_prompt, embed_texts

_LESSONS = 8000
_LESSONS_PER_WORD, _MIN_WORD_COUNT = 2, 8
_PRIOR = 0.5


def train_student(
    captions: Sequence[str], vocabulary: Vocabulary, cache: Path, device: torch.device
) -> Tensor:
    """Word vectors (words, 768) whose sum over a caption is the tower's vector, less the mean caption's."""
    lessons = _choose_lessons(captions)
    texts = lessons + subject_prompts()
    targets = embed_texts(texts, cache, device)
    words = pad([vocabulary.encode(split_words(text)) for text in texts]).long()
    return solve_word_vectors(
        words, targets - targets[: len(lessons)].mean(dim=0), torch.full([len(vocabulary)], _PRIOR)
    )


def _choose_lessons(captions: Sequence[str]) -> list[str]:
    """Captions that between them show each word twice; a random draw would miss half the vocabulary."""
    counts = Counter(word for caption in captions for word in tokens(caption))
    shuffled = sorted({as_prompt(caption) for caption in captions})
    random.Random(0).shuffle(shuffled)
    shown: Counter[str] = Counter()
    needed, others = [], []
    for caption in shuffled:
        words = tokens(caption)
        if any(counts[word] >= _MIN_WORD_COUNT and shown[word] < _LESSONS_PER_WORD for word in words):
            needed.append(caption)
            shown.update(words)
        else:
            others.append(caption)
    return (needed + others)[:_LESSONS]
