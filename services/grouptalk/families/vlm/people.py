"""What is never said of a person: a guess at their origin, a remark on their skin, or their name.

The describers are trained not to, but the base that they stand on would. Lettering in quotes is not checked.
"""

import re
from collections.abc import Callable

_PERSON = (
    r"(?:m[ae]n|wom[ae]n|person|people|boys?|girls?|child(?:ren)?|kids?|bab(?:y|ies)|toddlers?|lad(?:y|ies)|guys?"
    r"|gentlem[ae]n|males?|females?|teen(?:ager)?s?|adults?|couples?|famil(?:y|ies)|friends|mother|father|bride"
    r"|groom|students?|players?|workers?|tourists?|dancers?|singers?|soldiers?|monks?|chefs?|vendors?|farmers?"
    r"|athletes?|actor|actress|models?|business(?:m[ae]n|wom[ae]n)|crowd|villagers?|faces?|hands?"
    r"|doctors?|nurses?|teachers?|officers?|police(?:m[ae]n)?|musicians?|artists?|drivers?|riders?|runners?"
    r"|surfers?|skiers?|skateboarders?|cyclists?|astronauts?|scientists?|priests?|performers?|waiters?)"
)
_BETWEEN = r"(?:(?!and |with |in |on |by |for )[\w-]+ )?"
_SHADE = r"(?:white|black|brown|pale|dark|light|tan|tanned|beige|pink|yellow|fair)"
_ORIGIN = re.compile(
    # A capitalised adjective, as in "Indian", "Japanese" or "Pakistani", or one of the few that are not.
    r"\b(?:[A-Z][a-z]+(?:an|ese|ish|i|ic|ch|ino|ina)|Arab|Muslim|Hindu|Sikh|Greek|Swiss|Native"
    r"|(?i:black|white|brown|asian|african|indian|hispanic|latino|latina|oriental|ethnic|tribal|indigenous))"
    rf"(?<!black and white)(?<!black-and-white)(?:-American)? {_BETWEEN}{_PERSON}\b"
    rf"|(?i:^\W*(?:the|an?|both) (?:[\w'’-]+ )?{_PERSON} (?:is|are) (?:\w+ )?{_SHADE}\b)"
    r"|(?i:\b(?:caucasian|african.american|biracial|mixed.race|ethnicity|descent|complexion)\b)"
)
_SKIN = re.compile(r"\bskinned\b|\bskin.(?:tone|colou?r)", re.IGNORECASE)
_ANY_SKIN, _ANY_PERSON = re.compile(r"\bskin\b", re.IGNORECASE), re.compile(rf"\b{_PERSON}\b", re.IGNORECASE)
# The name of a place or a brand follows one of these. A person's does not.
_BEFORE_A_THING = re.compile(r"\b(?:a|an|the|in|over|two|three|several) $", re.IGNORECASE)
_NAME = re.compile(r"\b[A-Z][a-z][\w'’.-]*(?: (?:of )?[A-Z][\w'’.-]*)*")


def remarks_on_origin(text: str) -> bool:
    is_of_person = bool(_ANY_SKIN.search(text) and _ANY_PERSON.search(text))
    return is_of_person or bool(_ORIGIN.search(text) or _SKIN.search(text))


def ends_with_a_person(text: str) -> bool:
    return bool(_ANY_PERSON.search(text.rpartition(" ")[2]))


def may_name_a_person(text: str, is_common_word: Callable[[str], bool]) -> bool:
    """For a picture of people. It also holds of a few other names, such as "Big Ben" without an article."""
    for name in _NAME.finditer(text):
        first, _, rest = name[0].partition(" ")
        before = text[: name.start()]
        if not before and is_common_word(first.lower()):
            if rest and not _BEFORE_A_THING.search(f"{first} "):
                return True
        elif not _BEFORE_A_THING.search(before):
            return True
    return False
