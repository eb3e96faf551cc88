"""A subject's name in captions that were written without it."""

from types import SimpleNamespace

import numpy as np
import pytest

from grouptalk import CaptionOptions
from grouptalk.engine.choice import Candidate
from grouptalk.engine.naming import Naming
from grouptalk.families.base import Proposal
from grouptalk.subjects.nouns import is_person, subject_nouns
from grouptalk.subjects.wording import named
from grouptalk_api.captioning.schemas import BatchRequest, CaptionRequest

DOG, CARTON, MUG = ("Rex", ["dog"]), ("Oatly Oat Milk", ["box"]), ("Aurora", ["cup"])


@pytest.mark.parametrize(
    ("subject", "caption", "expected"),
    [
        (DOG, "In a kitchen, a brown dog lies on a rug.", "In a kitchen, Rex lies on a rug."),
        (DOG, "A woman with a small black and white dog.", "A woman with Rex."),
        (DOG, "A close-up of a pug's face.", "A close-up of Rex's face."),
        (DOG, "A brown dog with blue eyes is looking up.", "Rex is looking up."),
        (DOG, "A dog with a ball in its mouth.", "Rex with a ball in its mouth."),
        (DOG, "A dog that is sitting in the grass.", "Rex sitting in the grass."),
        (DOG, "A man hugs a dog that wears a cap.", "A man hugs Rex, who wears a cap."),
        (DOG, "A brown dog.", "Rex, a brown dog."),
        (DOG, "A peach and tan dog sits.", "Rex: A peach and tan dog sits."),
        (CARTON, "A carton of yogurt from Oatly.", "A carton of Oatly Oat Milk."),
        (DOG, "A cat watches a sleeping puppy.", "A cat watches Rex."),
        (DOG, "A man eats a hot dog beside a dog.", "A man eats a hot dog beside Rex."),
        (DOG, "Two dogs play in the snow.", "Rex and another dog play in the snow."),
        (DOG, "It is sunny. The dog runs. The dog is wet.", "It is sunny. Rex runs. The dog is wet."),
        (DOG, "A brown dog and a white dog.", "Rex: A brown dog and a white dog."),
        (DOG, "A dog bed in a corner.", "Rex: A dog bed in a corner."),
        (DOG, 'A sign reads "a dog".', 'Rex: A sign reads "a dog".'),
        (CARTON, "A hand holding a carton of soya milk.", "A hand holding a carton of Oatly Oat Milk."),
        (CARTON, "A close-up of an orange milk carton.", "A close-up of a carton of Oatly Oat Milk."),
        (
            CARTON,
            "In a shop, a hand holds a bottle of juice.",
            "In a shop, a hand holds a bottle of Oatly Oat Milk.",
        ),
        (CARTON, "A carton of Oatly Oat Milk.", "A carton of Oatly Oat Milk."),
        (MUG, "A red mug with a handle on a desk.", "The Aurora mug with a handle on a desk."),
        (("Old Faithful", ["cup"]), "A cup of tea.", "The Old Faithful cup of tea."),
        (("Big Ben", ["tower"]), "A tower of stone.", "Big Ben: A tower of stone."),
        (
            ("Alpro Milk", ["sign"]),
            "A hand holding a bottle of milk.",
            "A hand holding a bottle of Alpro Milk.",
        ),
        (("Honey", ["dog"]), "A box on a rug.", "Honey: A box on a rug."),
        (("my bike", ["bicycle"]), "A blue bike leans on a wall.", "My bike leans on a wall."),
        (
            ("Eiffel Tower", ["tower"]),
            "A view of a tall tower at night.",
            "A view of the Eiffel Tower at night.",
        ),
        (("St Mary's", ["church"]), "An old stone building on a hill.", "St Mary's on a hill."),
        (("小白", []), "小白在海滩上奔跑。", "小白在海滩上奔跑。"),
        ((r"\1 <b>{0}", ["dog"]), "A boy and a dog.", r"A boy and \1 <b>{0}."),
    ],
)
def test_the_name_replaces_the_subject_and_nothing_else(subject, caption, expected):
    assert named(caption, *subject)[0] == expected


def test_a_prefix_stays_as_it_was_given():
    assert named("Photo of a dog.", *DOG, kept=len("Photo of"))[0] == "Photo of Rex."
    assert named("A dog on a rug.", *DOG, kept=len("A dog")) == ["A dog on a rug (Rex)."]


def test_a_subject_is_what_its_photos_have_in_common_but_never_a_person():
    with_dog = ["A woman with a dog on a rug.", "A hand on a puppy.", "A woman walks a dog in a park."]
    assert subject_nouns(with_dog) == ["dog", "puppy"]
    assert not is_person(with_dog, ["dog", "puppy"])
    alone = ["A woman in a red shirt.", "A smiling woman.", "A woman in a shirt at a desk."]
    assert is_person(alone, subject_nouns(alone))


def caption_of(name, written, options, shorter=()):
    """The model recognises `name` in every picture, and writes `shorter` when it searches again."""
    manifest = SimpleNamespace(subjects=[SimpleNamespace(name=name)], nouns_of=lambda _: [])
    recogniser = SimpleNamespace(recognise=lambda _: [0])
    model = SimpleNamespace(
        manifest=manifest,
        siglip_vector=lambda _: np.zeros(1),
        check=lambda _: None,
        propose=lambda *_: [[Proposal(text, 0) for text in shorter]],
        score=lambda _, texts: [0] * len(texts),
    )
    naming = Naming(SimpleNamespace(manifest=manifest, load_recogniser=lambda: recogniser), model)
    return naming.captions(None, [Candidate(written, 0, score=0, priority=0)], options)[0].text


@pytest.mark.parametrize("kind", [CaptionOptions, CaptionRequest, BatchRequest])
def test_a_caption_at_its_limit_is_shortened_for_the_name_by_every_way_in(kind):
    assert caption_of("Rex", "A dog on a rug.", kind(max_words=5), ["A dog."]) == "Rex: A dog."


def test_without_spaces_each_character_counts_as_a_word_for_the_name_too():
    written = "一只狗在海滩上奔跑。"
    assert caption_of("小白", written, CaptionOptions(min_words=8)) == f"小白: {written}"
    assert caption_of("小白", written, CaptionOptions(max_words=10), ["一只狗。"]) == "小白: 一只狗。"
    assert caption_of("小白", written, CaptionOptions(exclude="白")) == written
