"""Captions as words, and words as sentences."""

from grouptalk.text.vocabulary import END, UNKNOWN, Vocabulary
from grouptalk.text.words import as_sentence, is_splittable, join_words, split_words

__all__ = ["END", "UNKNOWN", "Vocabulary", "as_sentence", "is_splittable", "join_words", "split_words"]
