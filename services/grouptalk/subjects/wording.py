"""Puts a subject's name into a caption that was written without it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from grouptalk.subjects import lexicon
from grouptalk.subjects.phrases import Phrase, noun_phrases
from grouptalk.text import english
from grouptalk.text.words import SPACED_LETTER, capitalise

_NEEDS_NO_ARTICLE = re.compile(r"(?:an?|the|my|our|\S+['’]s) ", re.IGNORECASE)
_STARTS_A_SENTENCE = re.compile(r"(?:^|[.!?]\"? )$")
_LAST_STOP = re.compile(r"[.。!?]?$")


@dataclass(frozen=True)
class _Mention:
    text: str
    phrase: Phrase
    noun: str  # its head, in the singular
    following: Phrase | None

    @property
    def after(self) -> str:
        return self.text[self.phrase.end :]

    @property
    def is_plural(self) -> bool:
        return self.noun != self.phrase.head

    def joined_by(self, link: str) -> Phrase | None:
        is_next = self.following and self.text[self.phrase.end : self.following.start] == f" {link} "
        return self.following if is_next else None


def named(text: str, name: str, nouns: Sequence[str], *, kept: int = 0) -> list[str]:
    """Ways to name the subject, best first. `nouns` are what captions call it, and are English.

    The first `kept` characters are the caller's prefix, and stay. Where it is not clear which words mean
    the subject, the name stands beside the sentence, which is never wrong.
    """
    if re.search(rf"(?<!{SPACED_LETTER}){re.escape(name)}(?!{SPACED_LETTER})", text):
        return [text]
    return [*filter(None, [in_place(text, name, nouns, kept)]), _beside(text, name, kept)]


def _beside(text: str, name: str, kept: int) -> str:
    if kept:
        return _LAST_STOP.sub(lambda stop: f" ({name}){stop[0]}", text, count=1)
    return f"{_opening(name)}: {text}"


def in_place(text: str, name: str, nouns: Sequence[str], kept: int = 0) -> str | None:
    """The caption with the name in place of the words that mean the subject, if it is clear which do."""
    phrases = list(noun_phrases(text))
    is_food = not lexicon.CONTENTS.isdisjoint(re.findall(r"\w+", name.lower()))
    if is_food and nouns and lexicon.PROPER.isdisjoint(nouns) and not _find_subject(phrases, nouns):
        nouns = [*lexicon.PACKAGES]  # whatever its photos' captions took it for
    phrase = _find_subject(phrases, nouns)
    if phrase is None or phrase.start < kept:
        return None
    before = text[: phrase.start]
    if not phrase.determiner and before.endswith((" and ", ", ")):  # perhaps half of "a peach and tan dog"
        return None
    noun = next(noun for noun in _kin(nouns) if lexicon.is_any(phrase.head, frozenset({noun})))
    mention = _Mention(text, phrase, noun, next((p for p in phrases if p.start > phrase.end), None))
    if noun in lexicon.PROPER:
        rest = _as_proper_noun(mention, name)
    elif _holds_a_product(mention, name):
        rest = _as_contents(mention, name)
    else:
        rest = _as_brand(mention, name)
    return rest and before + (_opening(rest) if _STARTS_A_SENTENCE.search(before) else rest)


# Each of the next three gives the caption from the subject on, or None if that would not be sound.


def _as_proper_noun(mention: _Mention, name: str) -> str | None:
    """A name takes no words that pick it out, as in "Rex with blue eyes" or "Rex that is asleep"."""
    text, phrase, after = mention.text, mention.phrase, mention.after
    is_pet = any(mention.noun in kind for kind in lexicon.PETS)
    if not is_pet and name.lower().split()[-1] in lexicon.PLACES_WITH_ARTICLE:
        name = _definite(name)
    if mention.is_plural:
        return f"{name} and another {mention.noun}{after}" if phrase.determiner == "two" else None
    if after.startswith(" of "):
        return None
    feature = mention.joined_by("with")
    if feature and feature.determiner != "its" and lexicon.is_any(feature.head, lexicon.FEATURES):
        after = text[feature.end :]
        if re.match(r",| (?:and|of|on|in|open|closed|out)\b", after):
            return None
    after = re.sub(r"^ (?:that|which|who) is(?= \w+(?:ing|ed)\b| [io]n )", "", after)
    if clause := re.fullmatch(r" (?:that|which|who)( .*)", after):
        runs_to_the_end = phrase.start > 0 and "," not in text
        return f"{name}, {'who' if is_pet else 'which'}{clause[1]}" if runs_to_the_end else None
    if phrase.start == 0 and after == ".":  # the name alone would tell a stranger nothing
        return f"{name}, {text[0].lower()}{text[1:]}"
    return name + after


def _as_contents(mention: _Mention, name: str) -> str | None:
    """As in "a carton of Oatly"."""
    contents, phrase = mention.joined_by("of"), mention.phrase
    after = mention.text[contents.end :] if contents else mention.after
    if after.startswith((" of ", "'s", "’s")):
        return None
    if (maker := re.match(r" (?:from|by) (\w+)(?=[.,])", after)) and maker[1].lower() in name.lower():
        after = after[maker.end() :]
    article = english.agree_articles([phrase.determiner, phrase.head])[0]
    return f"{article} {phrase.head} of {name}{after}".lstrip()


def _as_brand(mention: _Mention, name: str) -> str | None:
    """As in "the Aurora mug". A name of several words mostly says what it is."""
    stands_alone, phrase = " " in name or mention.noun in name.lower(), mention.phrase
    if mention.is_plural:
        return None if stands_alone else f"{phrase.determiner} {name} {phrase.head}{mention.after}".lstrip()
    if stands_alone and mention.after.startswith(" of ") and mention.noun not in name.lower():
        return f"{_definite(name)} {mention.noun}{mention.after}"  # "the Old Faithful cup of coffee"
    return _definite(name if stands_alone else f"{name} {mention.noun}") + mention.after


def _find_subject(phrases: Sequence[Phrase], nouns: Sequence[str]) -> Phrase | None:
    """The phrase that means the subject. Of "a brown dog and a white dog", neither is known to."""
    # A husky is a rival to a dog, but a tower is none to a church.
    is_pet = any(not kind.isdisjoint(nouns) for kind in lexicon.PETS)
    for wanted in [_kin(nouns)] if is_pet else [frozenset(nouns), _kin(nouns)]:
        if found := [phrase for phrase in phrases if lexicon.is_any(phrase.head, wanted)]:
            # "The dog" and "another dog" go back to the first, and "shelves of cartons" stand behind it.
            has_rival = any(phrase.determiner in ("a", "an") for phrase in found[1:])
            return None if has_rival or found[0].determiner == "another" else found[0]
    return None


def _kin(nouns: Sequence[str]) -> frozenset[str]:
    return frozenset().union(*map(lexicon.kin_of, nouns))


def _holds_a_product(mention: _Mention, name: str) -> bool:
    """A bottle or a bag may be the product itself."""
    if mention.noun not in lexicon.PACKAGES or mention.noun in re.findall(r"\w+", name.lower()):
        return False
    has_contents = not lexicon.CONTENTS.isdisjoint([*mention.phrase.words, *re.findall(r"\w+", name.lower())])
    return has_contents or mention.after.startswith(" of ") or mention.noun not in ("bottle", "bag", "jug")


def _definite(words: str) -> str:
    return words if _NEEDS_NO_ARTICLE.match(words) else f"the {words}"


def _opening(words: str) -> str:
    first, space, rest = words.partition(" ")
    return capitalise(first) + space + rest
