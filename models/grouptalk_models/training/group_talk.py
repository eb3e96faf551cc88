"""GroupTalk (Wang et al. 2016): describers grow apart, each learning the captions that sound like its own."""

from collections.abc import Callable
from functools import partial
from statistics import fmean

import torch
from torch import Tensor

from grouptalk.scoring import variety
from grouptalk_models.networks.classifier import SentenceClassifier
from grouptalk_models.training.generation import generate
from grouptalk_models.training.hardware import mixed_precision
from grouptalk_models.training.phases import Phase
from grouptalk_models.training.trainer import Trainer, word_losses

# Gives the rows of the captions that a new describer, by its number, is first tuned on.
Seeder = Callable[[Trainer, int], Tensor]

_UNLIKELY_SHARE = 0.4
_SCORING_BATCH = 256
_BALANCING_PASSES = 50
_LAST_ROUND_FLOOR = 0.05


@torch.no_grad()
def unlikely_captions(trainer: Trainer, describer: int) -> Tensor:
    """The paper's seed: captions that none of the describers so far would be likely to say."""
    corpus, model, plan = trainer.corpus, trainer.model.eval(), trainer.plan
    rows = corpus.draw(min(len(corpus), round(plan.round_steps * plan.batch_size / _UNLIKELY_SHARE))).unique()
    rows = rows[corpus.lengths(rows).argsort(stable=True)]
    surprises = []
    with mixed_precision(model.device):
        for batch in map(corpus.batch, rows.split(_SCORING_BATCH)):
            voices = model.describers[:describer]
            losses = [
                word_losses(*trainer.predict(model, voice, batch), batch).sum(dim=1) for voice in voices
            ]
            surprises.append(torch.stack(losses).amin(dim=0).cpu())
    return rows[torch.cat(surprises).topk(max(1, round(_UNLIKELY_SHARE * len(rows)))).indices]


def group_talk_phases(trainer: Trainer, existing: int, seeder: Seeder = unlikely_captions) -> list[Phase]:
    """Add describers one at a time to the `existing` ones, with rounds after each and some to close."""
    plan, wanted = trainer.plan, len(trainer.model.describers)

    def round_of(count: int, *, is_last: bool = False) -> Phase:
        cost = count * (plan.round_steps + plan.generated_images / plan.batch_size)
        return Phase("grouptalk", cost, partial(_round, trainer, count, is_last))

    phases = []
    for describer in range(existing, wanted):
        phases.append(Phase("grouptalk", 2 * plan.round_steps, partial(_seed, trainer, describer, seeder)))
        phases += [round_of(describer + 1) for _ in range(plan.rounds_per_describer)]
    if wanted > 1:
        phases += [round_of(wanted, is_last=left == 0) for left in reversed(range(plan.closing_rounds))]
    return phases


def _seed(trainer: Trainer, describer: int, seeder: Seeder) -> None:
    plan = trainer.plan
    rows = trainer.corpus.draw(plan.round_steps * plan.batch_size, among=seeder(trainer, describer))
    trainer.restart_from_base(describer)
    trainer.learn_shared_layers(False)
    trainer.train_on(describer, rows, partial(_round_rate, plan.round_learning_rate, False))


def _round(trainer: Trainer, count: int, is_last: bool) -> dict[str, float]:
    plan, corpus, model = trainer.plan, trainer.corpus, trainer.model
    images = corpus.images(corpus.draw(plan.generated_images))
    said = [generate(model, voice, images, trainer.rules, beam_size=1) for voice in model.describers[:count]]
    classifier, accuracy = fit_classifier(trainer, said)

    rows = corpus.draw(count * plan.round_steps * plan.batch_size)
    with torch.no_grad(), mixed_precision(model.device):
        logits = torch.cat([classifier(*trainer.embedded(corpus.words[part])) for part in rows.split(1024)])
    groups = sample_groups(plan.sharpness * logits.cpu())

    trainer.learn_shared_layers(False)  # moving them for one describer would disturb the others
    rate = partial(_round_rate, plan.round_learning_rate, is_last)
    losses = [trainer.train_on(k, rows[groups == k], rate, ranking=1.0) for k in groups.unique().tolist()]
    texts = [[" ".join(map(str, words)) for words in of_image] for of_image in zip(*said, strict=True)]
    return {"loss": fmean(losses), "mbleu_4": variety(texts)["mbleu_4"], "classifier_accuracy": accuracy}


def fit_classifier(trainer: Trainer, said: list[list[tuple[int, ...]]]) -> tuple[SentenceClassifier, float]:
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


def _round_rate(peak: float, is_last: bool, share_done: float) -> float:
    """Falls within each round, so that the classifier sees habits and not the noise of the last steps."""
    return peak * min(10 * share_done + 0.1, max(1 - share_done, _LAST_ROUND_FLOOR if is_last else 0.3))
