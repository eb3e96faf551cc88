"""GroupTalk (Wang et al. 2016): describers grow apart, each learning the captions that sound like its own."""

from collections.abc import Callable
from functools import partial
from statistics import fmean

import torch
from torch import Tensor

from grouptalk.scoring import variety
from grouptalk_models.training.classifier import fit_classifier
from grouptalk_models.training.describers import Caption, Describers
from grouptalk_models.training.phases import Phase
from grouptalk_models.training.plan import Rounds

_HABIT_LOGIT = 4.0
_UNLIKELY_SHARE = 0.4
_BALANCING_PASSES = 50


def run_round(describers: Describers, count: int, rounds: Rounds) -> dict[str, float]:
    """One iteration of the paper's section 3.1, for the first `count` describers."""
    # The generating path: a fresh classifier learns to name the describer of a sentence.
    pictures = [caption.picture for caption in describers.draw(rounds.pictures)]
    written = [describers.write(k, pictures) for k in range(count)]
    classifier, accuracy = fit_classifier(describers, written, epochs=rounds.classifier_epochs)

    # The learning path: it deals people's captions to the describers that they sound like.
    captions = describers.draw(count * rounds.captions)
    texts = [caption.text for caption in captions]
    logits = rounds.sharpness * classifier.classify(describers, texts)
    if (habits := describers.habits(texts)) is not None:
        logits += _HABIT_LOGIT * habits[:, :count]
    groups = sample_groups(logits).tolist()
    losses = [
        describers.learn(k, [caption for caption, group in zip(captions, groups, strict=True) if group == k])
        for k in sorted({*groups})
    ]
    overlap = variety(list(zip(*written, strict=True)))["mbleu_4"]
    return {"loss": fmean(losses), "mbleu_4": overlap, "classifier_accuracy": accuracy}


def sample_groups(logits: Tensor) -> Tensor:
    """Draw a group for each sentence by its probabilities, shifted so that no describer starves."""
    log_probs = logits.log_softmax(dim=1)
    for _ in range(_BALANCING_PASSES):
        log_probs = (log_probs - log_probs.logsumexp(dim=0)).log_softmax(dim=1)
    return torch.multinomial(log_probs.exp(), 1)[:, 0]


def unlikely_captions(describers: Describers, count: int, wanted: int) -> list[Caption]:
    """The seed of section 3.2: up to `wanted` captions that the first `count` describers would not write."""
    captions = list(dict.fromkeys(describers.draw(round(wanted / _UNLIKELY_SHARE))))
    likeliest = torch.stack([describers.log_likelihoods(k, captions) for k in range(count)]).amax(dim=0)
    return [captions[row] for row in likeliest.argsort()[: max(1, round(_UNLIKELY_SHARE * len(captions)))]]


def round_phase(describers: Describers, count: int, rounds: Rounds) -> Phase:
    cost = count * (rounds.pictures + rounds.captions)
    return Phase("grouptalk", cost, partial(run_round, describers, count, rounds))


def group_talk_phases(
    describers: Describers, rounds: Rounds, *, existing: int, wanted: int, seed: Callable[[int], None]
) -> list[Phase]:
    """Section 3.2: `seed` one new describer at a time, with a round after each and some to close."""
    phases = []
    for describer in range(existing, wanted):
        phases.append(Phase("grouptalk", 2 * rounds.captions, partial(seed, describer)))
        phases.append(round_phase(describers, describer + 1, rounds))
    return phases + [round_phase(describers, wanted, rounds)] * (rounds.closing if wanted > 1 else 0)
