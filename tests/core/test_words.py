import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grouptalk.errors import InvalidBundle
from grouptalk.families.lstm.vocabulary import UNKNOWN, Vocabulary
from grouptalk.text import as_sentence, english, is_splittable, join_words, split_words
from grouptalk.text.languages import guess_language


@pytest.mark.parametrize(
    "sentence",
    [
        "An F-16 flies over a café.",
        "They don't sell 1,000 iPhones at $9.99.",
        "A red, white and blue U.S. flag.",
        "A mug. Made in Köln: 50% off.",
        "Salt & pepper at 12:30 on a 3/4 plate.",
        "Собака бежит по пляжу.",
        "एक कुत्ता दौड़ता है.",
        "2024.",
    ],
)
def test_a_sentence_comes_back_as_written(sentence):
    assert as_sentence(split_words(sentence)) == sentence


def test_every_word_that_training_learns_joins_the_core_and_stays_there(tmp_path):
    base = Vocabulary(["<end>", "<unknown>", "a", "dog", "cat", "sofa"], [0] * 6, core=[2])
    tuned = base.extended([["a", "cat"], ["Cat", "zorple"], ["a", "zorple", "sofa"]], min_count=2)
    tuned.save(tmp_path / "vocabulary.json")
    loaded = Vocabulary.load(tmp_path / "vocabulary.json")
    assert loaded.decode(loaded.core) == ["<end>", "<unknown>", "a", "cat", "zorple"]


def test_typography_and_spacing_do_not_change_the_words():
    plain = ["A", "café", "that's", "open", ",", "late"]
    assert split_words(" A\u00a0“cafe\u0301”  that’s (open) ,late !\r\n") == plain


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text() | st.text("aB1 .,;:-'’\"!?()/é\u0301"))
def test_joined_words_split_into_the_same_words(text):
    words = split_words(text)
    assert split_words(join_words(words)) == words
    assert all(word and word.split() == [word] for word in words)


def test_only_scripts_without_spaces_cannot_be_split():
    assert not is_splittable("一只狗在海滩上奔跑")
    assert not is_splittable("สุนัขวิ่งบนชายหาด")
    assert is_splittable("A bowl of ramen (拉麺) on a table")
    assert is_splittable("개가 해변을 달린다")


def vocabulary_of(*captions, base=None, min_count=1):
    return (base or Vocabulary()).extended(map(split_words, captions), min_count=min_count)


def test_a_word_keeps_its_usual_spelling_but_not_the_capital_of_a_sentence():
    vocabulary = vocabulary_of("Two dogs in Paris", "F-16 over Paris", "A jet over paris")
    assert vocabulary.decode(vocabulary.encode(["TWO", "paris", "f-16", "A"])) == [
        "two",
        "Paris",
        "F-16",
        "a",
    ]


def test_new_words_leave_the_old_numbers_alone():
    old = vocabulary_of("a dog", "a cat")
    new = vocabulary_of("a zorb zorb", "a zorb and a blick", base=old, min_count=2)
    assert new.words == [*old.words, "zorb"]
    assert new.encode(["blick"]) == [UNKNOWN]


def test_a_vocabulary_is_read_back_whole_or_refused(tmp_path):
    vocabulary = vocabulary_of("un café", "un thé")
    vocabulary.save(file := tmp_path / "vocabulary.json")
    loaded = Vocabulary.load(file)
    assert (loaded.words, loaded.rarity) == (vocabulary.words, vocabulary.rarity)
    file.write_text('{"words": ["a", 3], "rarity": [0, 1]}')
    with pytest.raises(InvalidBundle):
        Vocabulary.load(file)


@pytest.mark.parametrize(
    ("replaced", "mended"),
    [
        ("a person and a person are walking", "two people are walking"),
        ("a young child and child play", "two young children play"),
        ("a person standing next to a person", "a person standing next to another person"),
        ("a person and a child", "a person and a child"),
        ("two people and a person walk", "several people walk"),
        ("people and people at a table", "people at a table"),
    ],
)
def test_neutral_twins_are_merged(replaced, mended):
    assert " ".join(english.merge_neutral_twins(replaced.split())) == mended


def test_articles_follow_the_sound_only_where_spelling_settles_it():
    said = "a orange an dog a uniform an hour a one an LED an umbrella a european"
    wanted = "an orange a dog a uniform an hour a one an LED an umbrella a european"
    assert english.agree_articles(said.split()) == wanted.split()


def test_irregular_plurals():
    for singular, plural in [("woman", "women"), ("knife", "knives"), ("person", "people"), ("bus", "buses")]:
        assert plural in english.plurals(singular)


def test_a_sentence_after_a_finished_one_starts_with_a_capital():
    assert as_sentence(["a", "dog", "runs"], after="Photo.") == "Photo. A dog runs."


@pytest.mark.parametrize(
    ("captions", "language"),
    [
        (["Ein Bild hängt an der Wand", "Eine Katze auf dem Sofa"], "de"),
        (["Un perro corre en la playa", "Una mujer con el sombrero"], "es"),
        (["A dog on the beach", "A Van Gogh print"], "en"),
        (["Red Nike Air Max 90", "Blue mug"], "en"),
        (["一只狗在Nike鞋旁边"], "zh"),
        (["犬が公園を走っている"], "ja"),
        (["Собака бежит по пляжу"], "und"),
    ],
)
def test_the_language_is_noticed(captions, language):
    assert guess_language(captions, "en") == language
