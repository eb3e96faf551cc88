"""The LSTM's side of GroupTalk's loop, and the contests that follow it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from grouptalk.families.lstm.vocabulary import END
from grouptalk_models.families.lstm.contest import ENTRIES, Contest, Judge
from grouptalk_models.families.lstm.corpus import Corpus, Habits, pad
from grouptalk_models.families.lstm.generation import Said, generate, search
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.describers import Caption, Describers
from grouptalk_models.training.group_talk import group_talk_phases, run_round, unlikely_captions
from grouptalk_models.training.phases import Phase

_CONTEST_BATCH_SHARE = 0.375  # of the plan's batch: a step's images, and as many of people's captions
_ODDNESS_COST, _ODD_WORD_NATS = 0.2, 2.5
_OPENING_WORDS = 2  # a habit may be to start in an unusual way


def length_habits(corpus: Corpus, count: int) -> Habits:
    """Later describers lean towards longer captions. The classifier alone lets a habit of length fade."""
    lengths = corpus.lengths().float()
    edges = lengths.quantile(torch.arange(1, count) / count) if count > 1 else lengths[:0]
    return lambda words: one_hot(torch.bucketize((words != END).sum(dim=1), edges), count).bool()


def describer_phases(trainer: Trainer, existing: int) -> list[Phase]:
    """Grow the `existing` describers to all that the model has room for."""
    plan, wanted = trainer.plan, len(trainer.model.describers)
    describers = LstmDescribers(trainer, plan.round_learning_rate)
    phases = group_talk_phases(
        describers, plan.rounds, existing=existing, wanted=wanted, seed=describers.seed
    )
    judge = cache(partial(Judge, trainer.corpus, trainer.rules, trainer.habits))
    for done in range(plan.contest_rounds if wanted > 1 else 0):
        rate = plan.contest_learning_rate * min(1.0, 2 * (1 - done / plan.contest_rounds))
        cost = 8 * wanted * plan.generated_images
        phases.append(Phase("grouptalk", cost, partial(_contest_round, trainer, rate, judge)))
    return phases


class LstmDescribers(Describers):
    """A picture's number is its caption's row in the corpus, since each caption may have its own stand-in."""

    beam_size = 1

    def __init__(self, trainer: Trainer, peak_rate: float) -> None:
        self.trainer, self.corpus = trainer, trainer.corpus
        # Falls within each round, so that the classifier sees habits and not the noise of the last steps.
        self.rate: Callable[[float], float] = lambda done: peak_rate * min(10 * done + 0.1, 1, 2.1 - 2 * done)
        # The last pictures shown. All describers must see the same, and stand-ins vary from draw to draw.
        self.shown: Sequence[int] = ()
        self.images = torch.empty(0)
        self.said: dict[int, Said] = {}

    def draw(self, count: int) -> list[Caption]:
        rows = self.corpus.draw(count)
        return list(map(Caption, rows.tolist(), map(self._text, self.corpus.words[rows].tolist())))

    def write(self, describer: int, pictures: Sequence[int]) -> list[str]:
        model, rules = self.trainer.model, self.trainer.rules
        if pictures != self.shown:
            self.shown, self.images = pictures, self.corpus.images(torch.tensor(pictures))
        said = generate(model, model.describers[describer], self.images, rules, beam_size=self.beam_size)
        self.said[describer] = said
        return [self._text(words) for words in said]

    def embed(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        return self.trainer.embedded(self._words(texts))

    def log_likelihoods(self, describer: int, captions: Sequence[Caption]) -> Tensor:
        network = self.trainer.model.describers[describer]
        return -self.trainer.losses_by_word(network, self.corpus, _rows(captions)).sum(dim=1)

    def learn(self, describer: int, captions: Sequence[Caption]) -> float:
        self.trainer.learn_shared_layers(False)
        return self.trainer.train_on(describer, _rows(captions), self.rate, ranking=1.0)

    def habits(self, texts: Sequence[str]) -> Tensor | None:
        return self.trainer.habits(self._words(texts)) if self.trainer.habits else None

    def seed(self, describer: int) -> None:
        """Start a new describer from the base model, and teach it captions of its habit or unlikely ones."""
        trainer, count = self.trainer, self.trainer.plan.rounds.captions
        seeds = torch.empty(0)
        if trainer.plan.seed_by_habit and trainer.habits:
            seeds = trainer.habits(self.corpus.words)[:, describer].nonzero()[:, 0]
        if not len(seeds):
            seeds = _rows(unlikely_captions(self, describer, count))
        trainer.model.describers[describer].load_state_dict(trainer.base.state_dict())
        trainer.learn_shared_layers(False)
        trainer.train_on(describer, self.corpus.draw(count, among=seeds), self.rate)

    def _text(self, words: Sequence[int]) -> str:
        return " ".join(self.trainer.vocabulary.decode(word for word in words if word != END))

    def _words(self, texts: Sequence[str]) -> Tensor:
        return pad([self.trainer.vocabulary.encode(text.split()) for text in texts])


class _Contestants(LstmDescribers):
    """For one round, in which each describer also learns to prefer the best of its own wordings."""

    beam_size = 2

    def __init__(self, trainer: Trainer, peak_rate: float, judge: Judge) -> None:
        super().__init__(trainer, peak_rate)
        self.judge, self.batch_size = judge, round(_CONTEST_BATCH_SHARE * trainer.plan.batch_size)

    def learn(self, describer: int, captions: Sequence[Caption]) -> float:
        contest = self._contests[describer]
        self.trainer.learn_shared_layers(False)
        return self.trainer.train_on(
            describer, _rows(captions), self.rate, ranking=1.0, contest=contest, batch_size=self.batch_size
        )

    @cached_property
    def _contests(self) -> list[Contest]:
        """Held all at once, before any describer has learned."""
        trainer, plan, images = self.trainer, self.trainer.plan, self.images
        owners = self.corpus.owners[list(self.shown)].tolist()
        truths = [self.judge.truth(self.corpus.captions_of(owner)) for owner in owners]
        contests = []
        for k, network in enumerate(trainer.model.describers):
            repulsion = plan.repulsion if k else plan.first_repulsion
            rivals = [said for other, said in self.said.items() if other != k and repulsion]
            found = search(trainer.model, network, images, trainer.rules, rivals)
            sentences = [
                list(dict.fromkeys([own, *(sentence.words for sentence in others)]))[:ENTRIES]
                for own, others in zip(self.said[k], found, strict=True)
            ]
            taken = [[of_one[image] for of_one in rivals] for image in range(len(images))]
            contest = self.judge.contest(k, sentences, taken, truths, images, repulsion)
            contest.rewards.sub_(_ODDNESS_COST * self._oddness(contest.entries).view(-1, ENTRIES))
            contests.append(contest)
        return contests

    def _oddness(self, sentences: Corpus) -> Tensor:
        """How far words surprise the base model. To dodge its rivals, a describer would talk nonsense."""
        losses = self.trainer.losses_by_word(self.trainer.base, sentences, torch.arange(len(sentences)))
        return (losses[:, _OPENING_WORDS:] - _ODD_WORD_NATS).clamp(min=0).sum(dim=1)


def _contest_round(trainer: Trainer, peak_rate: float, judge: Callable[[], Judge]) -> dict[str, float]:
    contestants, rounds = _Contestants(trainer, peak_rate, judge()), trainer.plan.rounds
    captions = math.ceil(rounds.pictures / contestants.batch_size) * contestants.batch_size
    return run_round(contestants, len(trainer.model.describers), replace(rounds, captions=captions))


def _rows(captions: Sequence[Caption]) -> Tensor:
    return torch.tensor([caption.picture for caption in captions])
