"""The search, on models that know only which word follows which, so that the best sentence is known."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grouptalk.errors import InvalidOptions
from grouptalk.families.lstm.manifest import SearchDefaults
from grouptalk.families.lstm.search import Proposals, beam_search
from grouptalk.families.lstm.vocabulary import END, Vocabulary
from grouptalk.families.lstm.wording import Language
from grouptalk.options import CaptionOptions


def stepper(tables, rules):
    """tables[group, word] holds the log-probabilities of the next word."""

    def step(groups, parents, words):
        log_probs = tables[groups[:, None], words]
        allowed = log_probs + rules.penalty
        top = np.argsort(-allowed, axis=2, kind="stable")
        return Proposals(top, np.take_along_axis(allowed, top, axis=2), log_probs[:, :, END])

    return step


def best_caption(follows, *, avoid=(), **options):
    words = sorted({word for nexts in follows.values() for word in nexts} - {"<end>"})
    vocabulary = Vocabulary().extended([[word for word in words if word != "<unknown>"]], min_count=1)
    table = np.full((len(vocabulary), len(vocabulary)), 1e-9, np.float32)
    for word, nexts in follows.items():
        table[vocabulary.encode([word])[0], vocabulary.encode(nexts)] = list(nexts.values())
    defaults = SearchDefaults(max_words=10, avoid=list(avoid))
    wording = Language(vocabulary, "en", defaults).wording(CaptionOptions.parse(**options))
    (sentences,) = beam_search(stepper(np.log(table)[None], wording.rules), 1, wording.rules)
    return next(filter(None, (wording.write(sentence.words) for sentence in sentences)), None)


PARK = {
    "<end>": {"a": 1},
    "a": {"man": 0.6, "dog": 0.4},
    "man": {"sits": 0.4, "walks": 0.35, "waves": 0.25},
    "dog": {"runs": 1},
    "runs": {"outside": 0.9, "<end>": 0.1},
    "<unknown>": {"dog": 1},
    **{word: {"<end>": 1} for word in ("sits", "walks", "waves", "outside")},
}


@pytest.mark.parametrize(
    ("options", "caption"),
    [
        ({"beam_size": 1}, "A man sits."),  # 0.24
        ({}, "A dog runs outside."),  # 0.36
        ({"max_words": 3}, "A man sits."),
        ({"max_chars": 19}, "A dog runs outside."),
        ({"max_chars": 18}, "A man sits."),
        ({"min_words": 4, "beam_size": 2}, "A dog runs outside."),
        ({"exclude": "DOG, sits"}, "A man walks."),
        ({"exclude": "runs outside"}, "A man sits."),
        ({"exclude": "dog", "neutral": True}, "A person sits."),
        ({"prefix": "a man"}, "A man sits."),
        ({"prefix": "iRobo™"}, "iRobo™ dog runs outside."),
        ({"avoid": ["dog runs"]}, "A man sits."),
        ({"max_chars": 3}, None),
    ],
)
def test_the_best_sentence_under_each_option(options, caption):
    assert best_caption(PARK, **options) == caption


def test_a_likelier_loop_or_dangling_end_loses_to_a_whole_sentence():
    follows = {
        "<end>": {"dog": 1},
        "dog": {"on": 1},
        "on": {"a": 1},
        "a": {"<end>": 0.6, "leash": 0.39, "path": 0.01},
        "leash": {"on": 0.9, "<end>": 0.1},
        "path": {"<end>": 1},
    }
    assert best_caption(follows) == "Dog on a leash."
    assert best_caption(follows, min_words=7, max_words=7).count("leash") == 1


@pytest.mark.parametrize(
    ("options", "param"),
    [
        ({"prefix": "a big dog", "max_words": 3}, "max_words"),
        ({"prefix": "a big dog", "max_chars": 10}, "max_chars"),
        ({"prefix": "a big dog", "exclude": "dog"}, "prefix"),
        ({"beam_size": 0}, "beam_size"),
    ],
)
def test_options_that_nothing_could_meet_are_refused_by_name(options, param):
    with pytest.raises(InvalidOptions) as caught:
        best_caption(PARK, **options)
    assert caught.value.param == param


def random_tables(seed, groups, size):
    return np.log(np.random.default_rng(seed).dirichlet(np.ones(size), (groups, size)).astype(np.float32))


def rules_for(words, **defaults):
    return Language(Vocabulary().extended([words], min_count=1), "xx", SearchDefaults(**defaults)).rules


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 3))
def test_a_wide_beam_finds_what_trying_every_sentence_finds(seed, min_words):
    rules = rules_for(["x", "y", "z"], beam_size=16, min_words=min_words, max_words=3)
    tables = random_tables(seed, 1, 5)
    sentences = [words for length in range(min_words, 4) for words in product([2, 3, 4], repeat=length)]
    allowed = [words for words in sentences if all(a != b for a, b in pairwise(words))]
    best = max(allowed, key=lambda words: sum(tables[0, a, b] for a, b in pairwise([END, *words, END])))
    assert beam_search(stepper(tables, rules), 1, rules)[0][0].words == best


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 4))
def test_groups_searched_together_say_what_each_says_alone(seed, beam_size):
    rules = rules_for(list("abcdef"), beam_size=beam_size, min_words=2, max_words=8)
    tables = random_tables(seed, 4, 8)
    alone = [beam_search(stepper(table[None], rules), 1, rules)[0] for table in tables]
    assert beam_search(stepper(tables, rules), 4, rules) == alone


@pytest.mark.parametrize(
    ("sentence", "is_twice"),
    [
        ("a bus in front of a large bus", True),
        ("the donuts are in the donut", True),
        ("a train on the train tracks", False),
        ("a cat with its toy on it", False),
    ],
)
def test_naming_a_thing_twice_is_noticed_in_the_plural_too(sentence, is_twice):
    vocabulary = Vocabulary().extended([sentence.split()], min_count=1)
    rules = Language(vocabulary, "en", SearchDefaults()).rules
    assert rules.names_a_thing_twice(vocabulary.encode(sentence.split())) == is_twice
