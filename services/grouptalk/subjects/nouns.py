"""What captions call a subject, found from the captions of its photos."""

from collections.abc import Sequence

from grouptalk.subjects import lexicon
from grouptalk.subjects.phrases import noun_phrases

_SECOND_PLACE = 0.5  # the subject mostly comes first: "a dog on a rug"
_LEAST_SHARE = 0.3  # of the captions
_KNOWN = lexicon.PROPER.union(*lexicon.THINGS)


def subject_nouns(captions: Sequence[str]) -> list[str]:
    """Nouns of one kind, commonest first. Empty if the captions do not agree."""
    votes: dict[str, float] = {}
    things = [_things(caption) for caption in captions]
    for heads in things:
        for place, head in enumerate(heads):
            votes[head] = votes.get(head, 0) + _SECOND_PLACE**place
    if not votes:
        return []
    kind = max(map(lexicon.kin_of, votes), key=lambda kin: sum(votes.get(noun, 0) for noun in kin))
    if sum(not kind.isdisjoint(heads) for heads in things) < _LEAST_SHARE * len(captions):
        return []
    return sorted(kind & votes.keys(), key=lambda noun: (-votes[noun], noun))


def is_person(captions: Sequence[str], nouns: Sequence[str]) -> bool:
    """Whether the photos have nothing in common but a person and what they wear."""
    with_people = sum(
        any(lexicon.is_any(phrase.head, lexicon.PEOPLE) for phrase in noun_phrases(caption))
        for caption in captions
    )
    return 2 * with_people > len(captions) and (not nouns or nouns[0] in lexicon.CLOTHES)


def _things(caption: str) -> list[str]:
    """The caption's nouns that could be a subject, in order."""
    heads = [
        next((noun for noun in _KNOWN if lexicon.is_any(phrase.head, frozenset({noun}))), phrase.head)
        for phrase in noun_phrases(caption)
        if not lexicon.is_any(phrase.head, lexicon.NO_SUBJECT) and phrase.head not in lexicon.ADJECTIVES
    ]
    return list(dict.fromkeys(heads))
