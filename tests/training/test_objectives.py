from dataclasses import replace

import pytest
import torch

from grouptalk.families.lstm.manifest import SearchDefaults
from grouptalk.families.lstm.vocabulary import Vocabulary
from grouptalk.families.lstm.wording import Language
from grouptalk.scoring.ngrams import ngrams
from grouptalk.text import split_words
from grouptalk_models.families.lstm import generation
from grouptalk_models.families.lstm.contest import Judge, expected_loss
from grouptalk_models.families.lstm.corpus import Corpus, pad, presence
from grouptalk_models.families.lstm.describers import describer_phases
from grouptalk_models.families.lstm.generation import generate, search
from grouptalk_models.families.lstm.network import Architecture, CaptionModel
from grouptalk_models.families.lstm.plan import Plan
from grouptalk_models.families.lstm.ranker_fit import solve_word_vectors
from grouptalk_models.families.lstm.shortlist import shortlist
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.classifier import SentenceClassifier
from grouptalk_models.training.group_talk import sample_groups
from grouptalk_models.training.habits import describe_habits
from grouptalk_models.training.plan import Objectives
from grouptalk_models.training.ranking import RankingObjective, doubling_weight, margin_loss

CAPTIONS = [["a dog runs on sand", "a puppy plays on the beach"], ["a red bus in town"], ["two cats sleep"]]
VOCABULARY = Vocabulary().extended((split_words(text) for texts in CAPTIONS for text in texts), min_count=1)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def trainer():
    model = CaptionModel(Architecture(8, 8, 16, 8, 8, 16), len(VOCABULARY), 1)
    corpus = Corpus.of(CAPTIONS, VOCABULARY, torch.eye(8)[:3])
    rules = Language(VOCABULARY, "en", SearchDefaults()).rules
    return Trainer(model, VOCABULARY, corpus, rules, Plan(1, 1, objectives=Objectives(adversarial_weight=1)))


def test_margin_loss_worked_out_by_hand():
    similarity = torch.tensor([[2.0, 1.5], [0.0, 0.5]])
    # Rows: 1.5 - 2 + 1 = 0.5 and 0 - 0.5 + 1 = 0.5. Columns: 0 - 2 + 1 < 0 and 1.5 - 0.5 + 1 = 2.
    assert margin_loss(similarity, torch.eye(2, dtype=torch.bool)) == pytest.approx((0.5 + 0.5 + 2) / 2)
    assert margin_loss(similarity, torch.ones(2, 2, dtype=torch.bool)) == 0


def test_the_weight_doubles_up_to_its_final_value():
    assert [doubling_weight(16, done) for done in (0, 0.25, 0.5, 0.7, 0.9, 1)] == [1, 2, 4, 8, 16, 16]


@pytest.mark.parametrize("term", ["ranking", "adversarial"])
def test_an_added_terms_gradient_reaches_the_describer(trainer, term):
    describer, batch = trainer.model.describers[0], trainer.corpus.batch(torch.arange(4))
    logits, words = trainer.predict(trainer.model, describer, batch)
    arguments = (1.0, None) if term == "ranking" else (0.0, SentenceClassifier(8, 2))
    trainer.added_terms(logits, words, batch, *arguments).backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in describer.parameters())


@pytest.mark.parametrize("bidirectional", [False, True])
def test_padding_does_not_change_a_sentences_similarity(bidirectional):
    head, table, images = RankingObjective(8, 8, bidirectional=bidirectional), torch.randn(9, 8), torch.eye(8)
    alone, padded = (pad(sentences).long() for sentences in ([[3, 4]], [[3, 4], [5, 6, 7, 8]]))
    similarities = [head.similarity(table[words], presence(words), images)[0] for words in (alone, padded)]
    torch.testing.assert_close(*similarities)


def test_similar_batches_keep_each_caption_once_and_look_alikes_together():
    images = torch.eye(4).repeat(8, 1) * torch.tensor([1.0, 2, 3, 4]) + 0.01 * torch.randn(32, 4)
    images[:, 0] += 5 * (torch.arange(32) % 4)
    corpus = Corpus.of([["a dog"]] * 32, VOCABULARY, images)
    batches = corpus.batches(torch.randperm(32), 8, alike=True)
    assert sorted(torch.cat(batches).tolist()) == list(range(32))
    assert [len((rows % 4).unique()) for rows in batches] == [1, 1, 1, 1]


def test_groups_follow_the_classifier_but_no_describer_starves():
    leaning = torch.randn(3000)
    groups = sample_groups(torch.stack([4 * leaning + 6, torch.zeros(3000)], dim=1))
    assert groups.float().mean() == pytest.approx(0.5, abs=0.03)
    assert (groups == (leaning < 0)).float().mean() == pytest.approx(0.87, abs=0.04)  # sampled, not assigned


def test_the_shortlist_estimates_the_whole_vocabularys_mass():
    logits, words = torch.randn(6000), torch.tensor([[5999, 3, 0]])
    listed = shortlist(words, torch.zeros(1, 6000))
    assert listed.numbers[listed.targets].tolist() == words.tolist()
    assert len(listed.numbers) < 2000
    estimate = (logits[listed.numbers] + listed.boost).logsumexp(dim=0)
    assert abs(estimate - logits.logsumexp(dim=0)) < 0.1


def test_word_vectors_equal_the_closed_form():
    words, targets, priors = (
        pad(torch.randint(1, 12, (60, 4)).tolist()).long(),
        torch.randn(60, 3),
        torch.rand(12) + 1,
    )
    bags = torch.nn.functional.one_hot(words, 12).sum(dim=1).float()
    wanted = torch.linalg.solve(bags.T @ bags + priors.diag(), bags.T @ targets)
    torch.testing.assert_close(solve_word_vectors(words, targets, priors), wanted, atol=1e-4, rtol=0)


def test_the_search_avoids_the_phrases_that_are_taken_and_nothing_else(trainer, monkeypatch):
    monkeypatch.setattr(generation, "_AVOIDANCE", 50)
    model, images, rules = trainer.model, torch.eye(8), replace(trainer.rules, min_words=5, max_words=6)
    usual = generate(model, model.describers[0], images, rules)

    def avoiding(taken):
        return [found[0].words for found in search(model, model.describers[0], images, rules, taken)]

    assert avoiding([[words[:2] for words in usual]]) == usual
    for before, after in zip(usual, avoiding([usual]), strict=True):
        assert not ngrams(before, 3) & ngrams(after, 3)


def test_the_contest_favours_the_true_caption_that_no_rival_gave(trainer):
    taken, free, wrong = (tuple(VOCABULARY.encode(t.split())) for t in [*CAPTIONS[0], "a red bus in town"])
    judge = Judge(trainer.corpus, trainer.rules)
    contest = judge.contest(
        0, [[taken, free, wrong]], [[taken]], [judge.truth([taken, free])], torch.eye(8)[:1], 2.0
    )
    log_probs = torch.zeros(1, 4, requires_grad=True)
    expected_loss(log_probs, contest.rewards).backward()
    (pull,) = -log_probs.grad
    assert pull[1] > pull[0] > pull[2]
    assert pull[3] == 0  # there was no fourth sentence


def test_a_contest_round_trains_every_describer_and_nothing_that_they_share(trainer):
    model = trainer.model.resized(len(VOCABULARY), 2)
    plan = Plan(1, 1, batch_size=8, generated_images=6, contest_rounds=1)
    trainer = Trainer(model, VOCABULARY, trainer.corpus, replace(trainer.rules, max_words=6), plan)
    before = {name: weights.clone() for name, weights in model.state_dict().items()}
    describer_phases(trainer, 2)[-1].work()
    changed = {name for name, weights in model.state_dict().items() if not weights.equal(before[name])}
    assert changed == {name for name in before if name.startswith("describers.")}


def test_an_overlong_caption_is_learned_up_to_its_last_full_stop():
    corpus = Corpus.of([["a dog runs. " + "a red bus " * 30]], VOCABULARY, torch.eye(1))
    assert corpus.captions_of(0) == [VOCABULARY.encode(["a", "dog", "runs"])]


def test_habits_of_one_word_captions_are_counted_once():
    first, _ = describe_habits([["Rose.", "Rose.", "Rose.", "Lily."], ["A tulip in a vase."] * 4])
    assert first == 'Shorter captions of about 1 word. 75% start with "rose".'
