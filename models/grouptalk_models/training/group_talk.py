"""GroupTalk (Wang et al. 2016): describers grow apart, each learning the captions that sound like its own."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from grouptalk.families.lstm.vocabulary import END
from grouptalk.scoring import variety
from grouptalk_models.networks.classifier import SentenceClassifier
from grouptalk_models.networks.describer import Describer
from grouptalk_models.objectives.contest import ENTRIES, Contest, Judge
from grouptalk_models.training.avoiding import Said, search_avoiding
from grouptalk_models.training.corpus import Corpus, Habits
from grouptalk_models.training.generation import generate
from grouptalk_models.training.hardware import mixed_precision
from grouptalk_models.training.phases import Phase
from grouptalk_models.training.trainer import Trainer, word_losses

_UNLIKELY_SHARE = 0.4
_HABIT_LOGIT = 4.0
_SCORING_BATCH = 256
_BALANCING_PASSES = 50
_CONTEST_BATCH_SHARE = 0.375  # of the plan's batch: a step's images, and as many of people's captions
_ODDNESS_COST, _ODD_WORD_NATS = 0.2, 2.5
_OPENING_WORDS = 2  # a habit may be to start in an unusual way
_AVOIDANCE = 0.5  # in nats, for each word of a rival's phrase


def unlikely_captions(trainer: Trainer, describer: int) -> Tensor:
    """The paper's seed: captions that none of the describers so far would be likely to say."""
    corpus, plan = trainer.corpus, trainer.plan
    rows: Tensor = corpus.draw(
        min(len(corpus), round(plan.round_steps * plan.batch_size / _UNLIKELY_SHARE))
    ).unique()
    losses = [
        _word_losses(trainer, voice, corpus, rows).sum(dim=1)
        for voice in trainer.model.describers[:describer]
    ]
    return rows[torch.stack(losses).amin(dim=0).topk(max(1, round(_UNLIKELY_SHARE * len(rows)))).indices]


def length_habits(corpus: Corpus, count: int) -> Habits:
    """Later describers lean towards longer captions. The classifier alone lets a habit of length fade."""
    lengths = corpus.lengths().float()
    edges = lengths.quantile(torch.arange(1, count) / count) if count > 1 else lengths[:0]
    return lambda words: one_hot(torch.bucketize((words != END).sum(dim=1), edges), count).bool()


def group_talk_phases(trainer: Trainer, existing: int) -> list[Phase]:
    """Add describers one at a time to the `existing` ones, with rounds after each and some to close."""
    plan, wanted = trainer.plan, len(trainer.model.describers)

    def round_of(count: int) -> Phase:
        cost = count * (plan.round_steps + plan.generated_images / plan.batch_size)
        return Phase("grouptalk", cost, partial(_round, trainer, count, plan.round_learning_rate))

    phases = []
    for describer in range(existing, wanted):
        phases.append(Phase("grouptalk", 2 * plan.round_steps, partial(_seed, trainer, describer)))
        phases += [round_of(describer + 1) for _ in range(plan.rounds_per_describer)]
    if wanted > 1:
        phases += [round_of(wanted) for _ in range(plan.closing_rounds)]
        judge = cache(partial(Judge, trainer.corpus, trainer.rules, trainer.habits))
        cost = 8 * wanted * plan.generated_images / plan.batch_size
        for done in range(plan.contest_rounds):
            rate = plan.contest_learning_rate * min(1.0, 2 * (1 - done / plan.contest_rounds))
            phases.append(Phase("grouptalk", cost, partial(_round, trainer, wanted, rate, judge)))
    return phases


def _seed(trainer: Trainer, describer: int) -> None:
    plan, corpus = trainer.plan, trainer.corpus
    seeds = torch.empty(0)
    if plan.seed_by_habit and trainer.habits:
        seeds = trainer.habits(corpus.words)[:, describer].nonzero()[:, 0]
    if not len(seeds):
        seeds = unlikely_captions(trainer, describer)
    rows = corpus.draw(plan.round_steps * plan.batch_size, among=seeds)
    trainer.restart_from_base(describer)
    trainer.learn_shared_layers(False)
    trainer.train_on(describer, rows, partial(_round_rate, plan.round_learning_rate))


def _round(
    trainer: Trainer, count: int, peak_rate: float, judge: Callable[[], Judge] | None = None
) -> dict[str, float]:
    """With a `judge`, the round is also a contest."""
    plan, corpus, model = trainer.plan, trainer.corpus, trainer.model
    shown = corpus.draw(plan.generated_images)
    images, beam_size = corpus.images(shown), 2 if judge else 1
    said = [
        generate(model, voice, images, trainer.rules, beam_size=beam_size)
        for voice in model.describers[:count]
    ]
    classifier, accuracy = fit_classifier(trainer, said)

    batch_size = round(_CONTEST_BATCH_SHARE * plan.batch_size) if judge else plan.batch_size
    steps = math.ceil(len(images) / batch_size) if judge else plan.round_steps
    rows = corpus.draw(count * steps * batch_size)
    with torch.no_grad(), mixed_precision(model.device):
        logits = torch.cat([classifier(*trainer.embedded(corpus.words[part])) for part in rows.split(1024)])
    leanings = _HABIT_LOGIT * trainer.habits(corpus.words[rows])[:, :count] if trainer.habits else 0
    groups = sample_groups(plan.sharpness * logits.cpu() + leanings)
    contests = _contests(trainer, judge(), shown, images, said) if judge else [None] * count

    trainer.learn_shared_layers(False)  # moving them for one describer would disturb the others
    rate = partial(_round_rate, peak_rate)
    losses = [
        trainer.train_on(k, rows[groups == k], rate, ranking=1.0, contest=contests[k], batch_size=batch_size)
        for k in groups.unique().tolist()
    ]
    texts = [[" ".join(map(str, words)) for words in of_image] for of_image in zip(*said, strict=True)]
    return {"loss": fmean(losses), "mbleu_4": variety(texts)["mbleu_4"], "classifier_accuracy": accuracy}


def _contests(
    trainer: Trainer, judge: Judge, shown: Tensor, images: Tensor, said: list[Said]
) -> Sequence[Contest | None]:
    plan, model = trainer.plan, trainer.model
    truths = [
        judge.truth(trainer.corpus.captions_of(owner)) for owner in trainer.corpus.owners[shown].tolist()
    ]
    contests = []
    for k, voice in enumerate(model.describers):
        repulsion = plan.repulsion if k else plan.first_repulsion
        rivals = said[:k] + said[k + 1 :] if repulsion else []
        found = search_avoiding(model, voice, images, trainer.rules, rivals, _AVOIDANCE)
        sentences = [
            list(dict.fromkeys([own, *(sentence.words for sentence in others)]))[:ENTRIES]
            for own, others in zip(said[k], found, strict=True)
        ]
        taken = [[of_one[image] for of_one in rivals] for image in range(len(images))]
        contest = judge.contest(k, sentences, taken, truths, images, repulsion)
        contest.rewards.sub_(_ODDNESS_COST * _oddness(trainer, contest.entries).view(-1, ENTRIES))
        contests.append(contest)
    return contests


def _oddness(trainer: Trainer, sentences: Corpus) -> Tensor:
    """How far words surprise the base model. To dodge its rivals, a describer would gladly talk nonsense."""
    losses = _word_losses(trainer, trainer.base, sentences, torch.arange(len(sentences)))
    return (losses[:, _OPENING_WORDS:] - _ODD_WORD_NATS).clamp(min=0).sum(dim=1)


@torch.no_grad()
def _word_losses(trainer: Trainer, voice: Describer, corpus: Corpus, rows: Tensor) -> Tensor:
    """(rows, time), on the CPU."""
    trainer.eval()
    losses = torch.zeros(len(rows), corpus.words.shape[1])
    with mixed_precision(trainer.model.device):
        for part in corpus.lengths(rows).argsort(stable=True).split(_SCORING_BATCH):
            batch = corpus.batch(rows[part])
            losses[part, : batch.words.shape[1]] = word_losses(
                *trainer.predict(trainer.model, voice, batch), batch
            ).cpu()
    return losses


def fit_classifier(trainer: Trainer, said: list[Said]) -> tuple[SentenceClassifier, float]:
    """Teach a fresh classifier to name the describer of a generated sentence; also returns its accuracy."""
    device = trainer.model.device
    classifier = SentenceClassifier(trainer.model.architecture.embed_dim, len(said)).to(device)
    labels = torch.arange(len(said), device=device).repeat_interleave(len(said[0]))
    accuracy = classifier.fit(*trainer.embedded([words for of_one in said for words in of_one]), labels)
    return classifier, accuracy


def sample_groups(logits: Tensor) -> Tensor:
    """Draw a group for each sentence by its probabilities, shifted so that no describer starves."""
    log_probs = logits.log_softmax(dim=1)
    for _ in range(_BALANCING_PASSES):
        log_probs = (log_probs - log_probs.logsumexp(dim=0)).log_softmax(dim=1)
    return torch.multinomial(log_probs.exp(), 1)[:, 0]


def _round_rate(peak: float, share_done: float) -> float:
    """Falls within each round, so that the classifier sees habits and not the noise of the last steps."""
    return peak * min(10 * share_done + 0.1, 1.0, 2.1 - 2 * share_done)
