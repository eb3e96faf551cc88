"""Captions as words, and words as sentences."""

from grouptalk.text.words import as_sentence, is_splittable, join_words, split_words

__all__ = ["as_sentence", "is_splittable", "join_words", "split_words"]
