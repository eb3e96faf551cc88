"""Model-written captions of imagined photos, which teach the captioner words that COCO lacks.

Each theme's TOML file holds `[[scene]]` tables with these keys:

- `subjects`: nouns that fit every template. Plural and mass nouns have scenes and templates of their own.
- `templates`: the name of a set in shared.toml. Their fixed words must hold for nearly any photo.
- `slots`: what varies between photos, each a list or the name of one in shared.toml. A value such as
  "running|runs" fills `{action}` with its first form and `{action.s}` with its second.
- `weight` (optional): how many photos each subject gets, relative to other scenes' subjects.
"""

import random
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from pathlib import Path

__all__ = ["ImaginedPhoto", "imagined_photos", "subject_prompts"]

_THEMES = ("nature", "animals", "places", "things", "people")
_CAPTIONS_PER_PHOTO = 5
_USUAL_WORD_COUNTS = range(7, 15)
_SLOT = re.compile(r"\{(\w+)(\.s)?\}")
_ARTICLE_BEFORE_VOWEL_SOUND = re.compile(r"\ba (?=[aeiou]|hour)(?!uni|uku)")


@dataclass(frozen=True)
class ImaginedPhoto:
    subject: str
    captions: tuple[str, ...]


@dataclass(frozen=True)
class _Scene:
    subjects: list[str]
    templates: list[str]
    slots: dict[str, list[str]]
    weight: int


def imagined_photos(count: int, seed: int) -> list[ImaginedPhoto]:
    """Imagine photos with five different captions each, covering subjects evenly by their weights."""
    rng = random.Random(seed)
    deck = [(scene, subject) for scene in _scenes() for subject in scene.subjects * scene.weight]
    photos: list[ImaginedPhoto] = []
    while len(photos) < count:
        rng.shuffle(deck)
        photos += [_imagine(scene, subject, rng) for scene, subject in deck[: count - len(photos)]]
    return photos


def subject_prompts() -> list[str]:
    """Return short captions, always the same, that between them name every subject, setting and action."""
    rng = random.Random(0)
    seen: dict[str, set[str]] = {"subject": set(), "setting": set(), "action": set()}
    prompts = []
    for scene in _scenes():
        choices = {"subject": scene.subjects, **scene.slots}
        unseen = {slot: [v for v in choices.get(slot, []) if v not in seen[slot]] for slot in seen}
        wanted = [{"subject": [subject]} for subject in unseen["subject"]]
        # A new setting and a new action share a prompt, because embedding prompts is slow.
        for setting, action in zip_longest(unseen["setting"], unseen["action"]):
            wanted.append({slot: [v] for slot, v in (("setting", setting), ("action", action)) if v})
        prompts += [_fill(scene.templates[0], _choose(choices | fixed, rng)) for fixed in wanted]
        for slot, values in unseen.items():
            seen[slot].update(values)
    return list(dict.fromkeys(prompts))


def _imagine(scene: _Scene, subject: str, rng: random.Random) -> ImaginedPhoto:
    values = _choose({"subject": [subject], **scene.slots}, rng)
    captions = list(dict.fromkeys(_fill(template, values) for template in scene.templates))
    rng.shuffle(captions)
    captions.sort(key=lambda caption: len(caption.split()) not in _USUAL_WORD_COUNTS)
    return ImaginedPhoto(subject, tuple(captions[:_CAPTIONS_PER_PHOTO]))


def _choose(slots: dict[str, list[str]], rng: random.Random) -> dict[str, str]:
    """Pick a value per slot, passing over values that repeat a word of another ("snowy ... in the snow")."""
    chosen = {}
    used: set[str] = set()
    for slot, values in slots.items():
        chosen[slot] = rng.choice([value for value in values if not _stems(value) & used] or values)
        used |= _stems(chosen[slot])
    return chosen


def _stems(phrase: str) -> set[str]:
    return {word[:4] for word in phrase.split() if len(word) >= 4}


def _fill(template: str, values: dict[str, str]) -> str:
    caption = _SLOT.sub(lambda slot: values[slot[1]].split("|")[1 if slot[2] else 0], template)
    return _ARTICLE_BEFORE_VOWEL_SOUND.sub("an ", caption)


@cache
def _scenes() -> list[_Scene]:
    folder = Path(__file__).parent
    shared, *themes = (
        tomllib.loads((folder / f"{name}.toml").read_text(encoding="utf-8")) for name in ("shared", *_THEMES)
    )
    return [
        _Scene(
            subjects=scene["subjects"],
            templates=shared["templates"][scene["templates"]],
            slots={
                slot: shared["slots"][values] if isinstance(values, str) else values
                for slot, values in scene["slots"].items()
            },
            weight=scene.get("weight", 1),
        )
        for theme in themes
        for scene in theme["scene"]
    ]
