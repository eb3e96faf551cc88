"""What the search knows about English. Models in other languages go without it."""

import re
from collections.abc import Sequence


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that leave a sentence hanging when they end it.
DANGLING = _words(
    "a an the and or but & of with at to from for by into onto in on near as while that which who whose "
    "is are was were has have its it's his their my your our some several many various very than next "
    "atop beside between among against toward towards during under over along across through"
)
# Words that a good sentence may repeat, as in "in a hat in a park".
FUNCTION_WORDS = DANGLING | _words("her it them up down")

NEUTRAL_NOUNS = {
    gendered: neutral
    for neutral, group in {
        "person": "man woman guy lady gentleman dude gal",
        "people": "men women guys ladies gentlemen dudes gals males females",
        "person's": "man's woman's guy's lady's mans womans",
        "child": "boy girl son daughter",
        "children": "boys girls sons daughters",
        "child's": "boy's girl's",
        "parent": "mother father mom dad",
        "grandparent": "grandmother grandfather grandma grandpa",
        "sibling": "brother sister",
        "spouse": "husband wife",
        "partner": "boyfriend girlfriend",
        "businessperson": "businessman businesswoman",
        "businesspeople": "businessmen businesswomen",
        "police officer": "policeman policewoman",
        "police officers": "policemen",
        "firefighter": "fireman",
        "firefighters": "firemen",
        "fisher": "fisherman",
        "fishers": "fishermen",
        "worker": "workman",
        "workers": "workmen",
        "server": "waiter waitress",
        "newlywed": "bride groom",
        "dancer": "ballerina",
        "their": "his",
        "them": "him",
        "themselves": "himself herself",
    }.items()
    for gendered in group.split()
}
# No one word can stand in for these without harming the grammar, so the search goes around them.
GENDERED_WITHOUT_STAND_IN = _words(
    "he she he's she's her hers male female men's women's mens womens mother's father's mothers fathers "
    "mama momma brothers sisters cowgirl bridesmaid bridesmaids actress cowboy cowboys "
    "king queen queens princess nun"
)

_IRREGULAR_ENDINGS = {
    "man": "men", "child": "children", "person": "people", "foot": "feet", "tooth": "teeth",
    "goose": "geese", "mouse": "mice", "fe": "ves", "f": "ves", "o": "oes",
}  # fmt: skip
_SEVERAL = re.compile(
    r"\b(?:two|three|four) (people|children) and (?:(?:two|three|four) \1|(?:a|one) (?:person|child))\b"
)
_PLURALS = {"person": "people", "child": "children", "newlywed": "newlyweds", "parent": "parents"}
_SINGULAR = "|".join(_PLURALS)
_PAIR = re.compile(
    rf"\b(?:(?:an?|the|one) )?((?:young|old|older|little) )?({_SINGULAR}) and (?:an? |the )?\1?\2\b(?!')"
)
_SECOND = re.compile(rf"\b({_SINGULAR})\b(.* )a \1\b")


def merge_neutral_twins(words: Sequence[str]) -> list[str]:
    """Mend what replacing nouns leaves: "a person and a person", "a person beside a person"."""
    text = " ".join(words).replace("people and people", "people").replace("children and children", "children")
    text = _PAIR.sub(lambda pair: f"two {pair[1] or ''}{_PLURALS[pair[2]]}", text)
    text = _SEVERAL.sub(lambda pair: "several people" if "pe" in pair[0] else "several children", text)
    return _SECOND.sub(r"\1\2another \1", text).split()


def agree_articles(words: Sequence[str]) -> list[str]:
    """Choose "a" or "an" by the next word, where its spelling settles the sound."""
    agreed = list(words)
    for position, following in enumerate(words[1:]):
        if words[position] == "a" and re.match(r"[ai]\w|e[^uw]|o(?!n[ec])\w|u(?:m|nd|p|r[bn])", following):
            agreed[position] = "an"
        elif words[position] == "an" and re.match(r"[b-df-gj-np-tv-z][a-z]*[aeiou]", following):
            agreed[position] = "a"
    return agreed


def plurals(word: str) -> set[str]:
    """The plurals that a noun could have."""
    for ending, plural in _IRREGULAR_ENDINGS.items():
        if word.endswith(ending):
            return {word.removesuffix(ending) + plural, f"{word}s"}
    if word.endswith(("s", "x", "ch", "sh")):
        return {f"{word}es"}
    return {f"{word}s", f"{word[:-1]}ies"} if word.endswith("y") else {f"{word}s"}
