"""Gives the captions of a recognised subject its name, within the caller's options."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic

from grouptalk.bundles import Bundle
from grouptalk.engine.choice import Candidate, choose, scored
from grouptalk.errors import InvalidOptions
from grouptalk.families.base import Encoded, Model
from grouptalk.families.manifest import SubjectEntry
from grouptalk.options import CaptionOptions
from grouptalk.subjects.wording import in_place, named
from grouptalk.text import english
from grouptalk.text.words import count_words, spaced


class Naming(Generic[Encoded]):
    """A caption keeps the score of the words that its describer wrote, since no ranker knows the name."""

    def __init__(self, bundle: Bundle, model: Model[Encoded]) -> None:
        self._model, self._subjects = model, bundle.manifest.subjects
        self._recogniser = bundle.load_recogniser()

    def captions(
        self, picture: Encoded, chosen: list[Candidate], options: CaptionOptions, said: set[str] | None = None
    ) -> list[Candidate]:
        """`said` gathers the named texts, so that two that differed only about the subject still differ."""
        subject = self._subject(picture, options)
        if subject is None or not chosen:
            return chosen
        said = set() if said is None else said
        if not self._wordings(chosen[0].text, subject, options):
            chosen = self._shorter(picture, subject, options) or chosen
        renamed = []
        for candidate in chosen:
            wordings = self._wordings(candidate.text, subject, options)
            text = next((text for text in wordings if text not in said), (wordings or [candidate.text])[-1])
            renamed.append(replace(candidate, text=text))
            said.add(text)
        return list({candidate.text: candidate for candidate in reversed(renamed)}.values())[::-1]

    def further_sentence(self, picture: Encoded, options: CaptionOptions, text: str) -> str:
        """In a long description, "a dog" after "Rex" would be another dog."""
        subject = self._subject(picture, options)
        renamed = subject and in_place(text, subject.name, self._model.manifest.nouns_of(subject))
        return renamed if renamed and not _says_any(renamed, options.exclude) else text

    def keywords(self, picture: Encoded, options: CaptionOptions) -> list[str]:
        subject, keywords = self._subject(picture, options), self._model.keywords(picture, options)
        if subject is None:
            return keywords
        return [subject.name, *(word for word in keywords if word.casefold() != subject.name.casefold())]

    def _subject(self, picture: Encoded, options: CaptionOptions) -> SubjectEntry | None:
        if self._recogniser is None:
            return None
        (found,) = self._recogniser.recognise(self._model.siglip_vector(picture)[None])
        if found is None or _says_any(self._subjects[found].name, options.exclude):
            return None
        return self._subjects[found]

    def _wordings(self, caption: str, subject: SubjectEntry, options: CaptionOptions) -> list[str]:
        kept = len(" ".join(options.prefix.split()))
        return [
            text
            for text in named(caption, subject.name, self._model.manifest.nouns_of(subject), kept=kept)
            if (options.min_words or 0) <= count_words(text) <= (options.max_words or len(text))
            and len(text) <= (options.max_chars or len(text))
            and not _says_any(text, options.exclude)
        ]

    def _shorter(self, picture: Encoded, subject: SubjectEntry, options: CaptionOptions) -> list[Candidate]:
        """Captions that leave room for the name, if there can be any."""
        words, chars = count_words(subject.name), len(f" ({subject.name})")
        limits = {
            "min_words": options.min_words and max(1, options.min_words - words),
            "max_words": options.max_words and options.max_words - words,
            "max_chars": options.max_chars and options.max_chars - chars,
        }
        given = options.model_dump(include=set(CaptionOptions.model_fields))  # a request has further fields
        try:
            tighter = CaptionOptions.parse(**given | limits)
            self._model.check(tighter)
        except InvalidOptions:
            return []
        return choose(scored(self._model, picture, self._model.propose([picture], tighter)[0]), options)


def _says_any(text: str, phrases: Sequence[str]) -> bool:
    def plain(words: str) -> str:
        return " ".join(re.findall(r"\w+", spaced(words.casefold())))

    words = f" {plain(text)} "
    singular = filter(None, map(plain, phrases))
    return any(f" {form} " in words for phrase in singular for form in (phrase, *english.plurals(phrase)))
