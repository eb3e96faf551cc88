"""The vlm family's search and wording, on a language model that knows only the sentences that it is given."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grouptalk import CaptionOptions
from grouptalk.families.vlm.keywords import list_keywords
from grouptalk.families.vlm.manifest import SearchDefaults
from grouptalk.families.vlm.own_style import OwnStyleWording
from grouptalk.families.vlm.own_words import keeping_own_words
from grouptalk.families.vlm.people import may_name_a_person, remarks_on_origin
from grouptalk.families.vlm.search import beam_search
from grouptalk.families.vlm.shortening import shortenings
from grouptalk.families.vlm.wording import END, Wording


class Sentences:
    """Beams over sentences with weights, in which a word or a mark is a token."""

    def __init__(self, weights):
        self._weights = {tuple(re.findall(r" ?[\w-]+| ?\W", f" {text}")): w for text, w in weights.items()}
        self.vocabulary = sorted({".", *(token for tokens in self._weights for token in tokens)})
        self._beams = [()]

    @property
    def log_probs(self):
        mass = np.full((len(self._beams), len(self.vocabulary)), 1e-9, np.float32)
        for row, beam in enumerate(self._beams):
            for tokens, weight in self._weights.items():
                if tokens[: len(beam)] == beam != tokens:
                    mass[row, self.vocabulary.index(tokens[len(beam)])] += weight
        # Off the known sentences every token is very unlikely, and none more than another.
        return np.log(mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-3))

    def advance(self, parents, tokens):
        self._beams = [(*self._beams[p], self.vocabulary[t]) for p, t in zip(parents, tokens, strict=True)]

    def decode(self, tokens):
        return "".join(self.vocabulary[token] for token in tokens)


def search(weights, *, people=False, **options):
    model = Sentences(weights)
    wording = Wording(
        CaptionOptions(**options), SearchDefaults(), {"a", "the"}.__contains__ if people else None
    )
    (drafts,) = beam_search(model, model.decode, model.vocabulary.index("."), wording)
    return [wording.write(draft.text) for draft in drafts]


def test_a_long_sentence_leaves_a_shorter_one_behind():
    assert search({"A dog with a collar.": 3, "A dog.": 1})[:2] == ["A dog with a collar.", "A dog."]


@pytest.mark.parametrize(
    ("unwanted", "options"),
    [
        ("In this image we can see a man.", {}),
        ("An Asian man smiles.", {}),
        ("A man with dark skin smiles.", {}),
        ("A man stands next to.", {}),
        ("A man\nsmiles.", {}),
        ("A sign says 'stop'.", {}),
        ("Barack Obama smiles.", {"people": True}),
        ("Two Dogs play.", {"exclude": "dog"}),
        ("A tan St. Bernard.", {"exclude": "St. Bernard"}),
        ("A man smiles at the camera.", {"max_words": 4}),
        ("A man smiles at the camera.", {"max_chars": 20}),
        ("A man.", {"min_words": 3}),
        ("A cowboy waves.", {"neutral": True}),
    ],
)
def test_the_search_goes_around_what_may_not_be_said(unwanted, options):
    assert search({unwanted: 3, "The dancer waves.": 1}, **options)[0] == "The dancer waves."


def search_in_own_style(weights, *, is_english=True, **options):
    """Each character is a token."""
    model = Sentences({})
    model._weights = {tuple(f" {text}{END}"): weight for text, weight in weights.items()}
    model.vocabulary = sorted({".", *(token for tokens in model._weights for token in tokens)})
    wording = OwnStyleWording(CaptionOptions(**options), SearchDefaults(beam_size=1), is_english=is_english)
    (drafts,) = beam_search(model, model.decode, model.vocabulary.index("."), wording)
    return wording.write(drafts[0].text)


@pytest.mark.parametrize(
    "caption",
    [
        "This image shows “Rex” in the snow. He is in the snow again! Photo by Acme",
        "一只狗在草地上跑。它很高兴。",
    ],
)
def test_a_caption_in_the_owners_style_is_served_whole(caption):
    assert search_in_own_style({caption: 4, caption[:9]: 1}) == caption


@pytest.mark.parametrize(
    ("captions", "options", "expected"),
    [
        (["A dog runs. It is brown. It barks."], {"max_words": 7}, "A dog runs. It is brown."),
        (["A big brown dog runs by.", "A dog runs."], {"max_words": 4}, "A dog runs."),
        (["一只狗在跑。它很高兴。"], {"max_chars": 8}, "一只狗在跑。"),
        (["一只狗在跑。", "一只猫在跑。"], {"exclude": "狗"}, "一只猫在跑。"),
        (["Ellos son dos."], {"neutral": True, "is_english": False}, "Ellos son dos."),
    ],
)
def test_the_options_hold_in_the_owners_style(captions, options, expected):
    assert search_in_own_style(dict(zip(captions, (3, 2), strict=False)), **options) == expected


def test_no_candidate_drops_or_adds_a_word_of_the_owners():
    texts = [(0, "A man with Rex."), (0, "A man."), (0, "Rex and a man."), (1, "A cat."), (1, "Rex naps.")]
    assert keeping_own_words(texts, ("rex",)) == [texts[0], texts[2], texts[3]]


def test_a_name_that_the_owner_taught_may_be_said_of_a_picture_of_people():
    def write(own_words):
        return Wording(CaptionOptions(), SearchDefaults(own_words=own_words), str.islower).write(
            " A man pets Rex."
        )

    assert (write(()), write(("rex",))) == (None, "A man pets Rex.")


def test_lettering_is_quoted_only_when_the_model_is_sure_of_it():
    assert search({'A sign reads "STOP".': 3, "A sign.": 1})[0] == 'A sign reads "STOP".'
    guesses = {f'A sign reads "{word}".': 1 for word in ("STOP", "SHOP", "SLOW", "STEP")}
    assert search(guesses | {"A sign.": 1})[0] == "A sign."


def test_the_rules_hold_across_a_prefix():
    def allows(prefix, text):
        return Wording(CaptionOptions(prefix=prefix), SearchDefaults()).allows(text, ".", 0)

    assert allows("A woman with", " dark hair.")
    assert not allows("A woman with", " dark skin.")
    assert allows('A sign saying "', 'STOP" held by a man.')
    assert not allows('A sign saying "', 'STOP" held by an Asian man.')


def test_neutral_mends_the_grammar_and_leaves_lettering_alone():
    assert search({"An elderly man and woman sit.": 1}, neutral=True)[0] == "Two elderly people sit."
    assert search({"A man and a woman dance.": 1}, neutral=True)[0] == "Two people dance."
    assert search({'A boy holds "The Old Man".': 1}, neutral=True)[0] == 'A child holds "The Old Man".'


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["a", "red", "cat", "on", "mats", "man"]), min_size=1, max_size=8),
        min_size=1,
    ),
    st.integers(1, 3),
    st.integers(3, 7),
    st.integers(8, 30),
)
def test_every_caption_keeps_to_the_options(sentences, least, most, chars):
    weights = {" ".join(words) + ".": 1 for words in sentences}
    for text in search(
        weights, min_words=least, max_words=most, max_chars=chars, exclude="mat", neutral=True
    ):
        words = text.lower().removesuffix(".").split()
        assert least <= len(words) <= most
        assert (len(text) <= chars, text[0].isupper(), text[-1]) == (True, True, ".")
        assert not {"mats", "man"} & {*words}
        assert words[-1] not in ("a", "on")


@pytest.mark.parametrize(
    ("text", "is_remark"),
    [
        ("A young Indian woman cooks.", True),
        ("Two black men talk.", True),
        ("An Asian doctor and a black bearded man.", True),
        ("A dark-skinned child.", True),
        ("A man of African descent.", True),
        ("The woman's hand is pale.", True),
        ("The woman's hat is white.", False),
        ("A black dog and a woman.", False),
        ("A man in a white shirt.", False),
        ("A plate of Indian food.", False),
        ("An apple with red skin.", False),
    ],
)
def test_remarks_on_origin_are_told_from_colours_and_cuisines(text, is_remark):
    assert remarks_on_origin(text) == is_remark


@pytest.mark.parametrize(
    ("text", "is_name"),
    [
        ("Einstein sticks out his tongue.", True),
        ("A portrait of Abraham Lincoln.", True),
        ("A smiling Barack Obama waves.", True),
        ("A man shakes hands with Obama.", True),
        ("Tourists walk by the Taj Mahal.", False),
        ("Several people in Times Square.", False),
    ],
)
def test_a_persons_name_is_told_from_a_places(text, is_name):
    assert may_name_a_person(text, {"a", "several", "tourists"}.__contains__) == is_name


@pytest.mark.parametrize(
    ("sentence", "shorter"),
    [
        ("A brown dog with a collar on a lawn.", ["A brown dog with a collar.", "A brown dog."]),
        ("A pie chart divided into four slices.", ["A pie chart."]),
        ("A young man standing next to a bus.", ["A young man."]),
        ("A pair of black and white shoes.", []),
        ("A child between a man and a woman.", []),
        ("A long wooden walking path.", []),
        ('A sign reads "Keep off the grass at night".', []),
    ],
)
def test_a_sentence_is_shortened_only_to_whole_ones(sentence, shorter):
    assert shortenings(sentence) == shorter


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({"Pug, red scarf. dog, rug.": 1}, ["pug", "red scarf"]),
        ({"pug, pug, rug.": 9, "pug, dog.": 1}, ["pug", "dog"]),
        ({"pug, <b>, a pug that sits on a rug, rug.": 1}, ["pug", "rug"]),
        ({"pug, pugs, rug.": 1}, ["pug", "rug"]),
        ({"pug, pug.": 999, "pug, llama, rug.": 1}, ["pug", "rug"]),
    ],
    ids=["up to the full stop", "no repeat", "no marks or sentences", "no plural twin", "no unlikely word"],
)
def test_keywords_are_read_from_a_list_with_commas(weights, expected):
    model = Sentences(weights)
    assert list_keywords(model, model.decode) == expected


def test_keywords_obey_exclude_and_neutral():
    wording = Wording(CaptionOptions(exclude="dog", neutral=True), SearchDefaults())
    found = [wording.keyword(text) for text in ("small dogs", "old man", "dogwood")]
    assert found == [None, "old person", "dogwood"]
