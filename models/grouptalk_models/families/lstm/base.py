"""The first stage: ordinary training on every caption."""

import math
from functools import partial

from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.phases import Phase

_WARM_UP = 0.04
_FINAL_RATE = 0.05
# The ranking objective joins for the last part, when captions have begun to make sense.
RANKING_STARTS = 0.7
_MAX_PHASE_STEPS = 200


def base_phases(trainer: Trainer, describer_count: int) -> list[Phase]:
    """A new model trains its first describer; a fine-tuned one, all that it already has."""
    steps = trainer.plan.base_steps
    count = min(math.ceil(steps / describer_count), 10 * math.ceil(steps / _MAX_PHASE_STEPS / 10))
    phases, cost = [], steps * trainer.plan.batch_size / count
    for number in range(count):
        start, end = number / count, (number + 1) / count
        phases.append(Phase("base", cost, partial(_train, trainer, describer_count, start, end)))
    if trainer.plan.objectives.ranking_weight:
        first_ranked = math.ceil(RANKING_STARTS * count - 1e-9)
        phases.insert(first_ranked, head_phase(trainer, min(steps, max(100, steps // 3))))
    return phases


def head_phase(trainer: Trainer, steps: int) -> Phase:
    return Phase("base", steps * trainer.plan.batch_size / 5, partial(trainer.train_head, steps))


def _train(trainer: Trainer, describer_count: int, start: float, end: float) -> dict[str, float]:
    plan = trainer.plan

    def rate(share_done: float) -> float:
        fraction = start + share_done * (end - start)
        return plan.learning_rate * min(fraction / _WARM_UP, 1.0, max(_FINAL_RATE, 1.6 * (1 - fraction)))

    has_ranking = start >= RANKING_STARTS - 1e-9
    ranking = ((start + end) / 2 - RANKING_STARTS) / (1 - RANKING_STARTS) if has_ranking else None
    captions = plan.batch_size * max(1, round(plan.base_steps * (end - start) / describer_count))
    trainer.learn_shared_layers(True)
    losses = [
        trainer.train_on(describer, trainer.corpus.draw(captions), rate, ranking=ranking)
        for describer in range(describer_count)
    ]
    trainer.base.load_state_dict(trainer.model.describers[0].state_dict())
    return {"loss": sum(losses) / len(losses)}
