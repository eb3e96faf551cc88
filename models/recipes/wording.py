"""Which of COCO's captions the shipped models learn from, and in what spelling."""

from itertools import pairwise

from grouptalk.text import english, join_words, split_words

_MAX_WORDS = 22

# A photo cannot tell these of a person, and the rest insult. No caption that holds one is learned.
_UNWANTED = frozenset(
    """
    african african-american arab arabian asian asians caucasian chinese ethnic european hispanic indian
    indians japanese jewish korean latina latino mexican muslim native negro oriental ass butt crazy
    creepy dumb emo fat gay gypsy handicap handicapped hipster hipsters homeless midget nasty obese
    overweight chubby retarded sexy shit stupid ugly attractive obama
    """.split()  # noqa: SIM905
)
_PEOPLE = "man men woman women boy boys girl girls guy guys lady ladies person people child children kid kids"
# Their words are harmless apart, so the search is told to avoid them together.
SKIN_COLOUR_PHRASES = [
    f"{colour} {noun}" for colour in ("black", "white", "brown") for noun in _PEOPLE.split()
]

_MISSPELLINGS = dict(
    pair.split(":")
    for pair in """
    alot:a_lot brocolli:broccoli buliding:building buss:bus busses:buses childs:child's dinning:dining
    eachother:each_other forrest:forest frisbe:frisbee frisby:frisbee frizbee:frisbee ina:in_a iwth:with
    layed:laid livingroom:living_room mans:man's mens:men's motorcyle:motorcycle ofa:of_a passanger:passenger
    preforming:performing propellor:propeller raquet:racquet refridgerator:refrigerator ridding:riding
    sandwhich:sandwich seperate:separate sheeps:sheep skiier:skier skiiers:skiers sking:skiing ski's:skis
    banana's:bananas giraffe's:giraffes zebra's:zebras umbrella's:umbrellas pizza's:pizzas thats:that's
    thru:through toliet:toilet toilette:toilet trey:tray trolly:trolley tshirt:t-shirt waling:walking
    whit:white witha:with_a womans:woman's
    """.split()  # noqa: SIM905
)
_COUNTED = frozenset({"two", "three", "four", "five", "several", "many", "of"})
_OFTEN_LEFT_SINGULAR = frozenset({"giraffe", "zebra", "elephant"})
_GROUPS = frozenset({"couple", "group", "herd", "pair", "bunch"})


def clean(caption: str) -> str | None:
    """The caption with its common slips mended, or None if it should not be learned."""
    words = split_words(caption.lower() if caption.isupper() or caption.istitle() else caption)
    lowered = [word.lower() for word in words]
    if (
        not 0 < len(words) <= _MAX_WORDS
        or "." in words
        or not _UNWANTED.isdisjoint(lowered)
        or any(f"{first} {second}" in SKIN_COLOUR_PHRASES for first, second in pairwise(lowered))
    ):
        return None
    words[0] = lowered[0]
    for position, word in enumerate(lowered):
        before = lowered[max(0, position - 2) : position]
        is_counted = before and before[-1] in _COUNTED and (before[-1] != "of" or before[0] in _GROUPS)
        if word in _MISSPELLINGS:
            words[position] = _MISSPELLINGS[word].replace("_", " ")
        elif word in _OFTEN_LEFT_SINGULAR and is_counted:  # "a couple of giraffe"
            words[position] = f"{word}s"
    return join_words(english.agree_articles(words))
