"""GroupTalk's loop, on a family so simple that what it should learn is plain."""

from collections import Counter

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from grouptalk_models.training.describers import Caption, Describers
from grouptalk_models.training.group_talk import group_talk_phases, run_round, unlikely_captions
from grouptalk_models.training.plan import Rounds

STYLES = ["a dog", "there is a dog that runs"]
ROUNDS = Rounds(pictures=20, captions=100)


class Parrots(Describers):
    """Each describer writes the sentence that it has heard most."""

    def __init__(self, *first_heard):
        self.heard = [Counter(texts) for texts in first_heard]
        self._table = torch.randn(256, 16)

    def draw(self, count):
        return [Caption(picture, STYLES[picture % 2]) for picture in torch.randperm(1000)[:count].tolist()]

    def write(self, describer, pictures):
        return [self.heard[describer].most_common(1)[0][0]] * len(pictures)

    def embed(self, texts):
        letters = pad_sequence([torch.tensor([*text.encode()]) for text in texts], batch_first=True)
        return self._table[letters], letters > 0

    def log_likelihoods(self, describer, captions):
        heard = self.heard[describer]
        return torch.tensor([(heard[text] + 0.1) / (heard.total() + 0.2) for _, text in captions]).log()

    def learn(self, describer, captions):
        loss = -float(self.log_likelihoods(describer, captions).mean())
        self.heard[describer].update(text for _, text in captions)
        return loss


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_a_round_deals_each_describer_the_captions_that_sound_like_its_own():
    parrots = Parrots(STYLES[1:], STYLES[:1])
    metrics = run_round(parrots, 2, ROUNDS)
    assert metrics["classifier_accuracy"] == 1
    assert parrots.heard[0][STYLES[1]] + parrots.heard[1][STYLES[0]] > 180
    assert parrots.heard[0].total() + parrots.heard[1].total() == 2 + 200


def test_a_describer_seeded_with_unlikely_captions_takes_up_the_style_that_was_missing():
    parrots = Parrots(STYLES[:1], [])

    def seed(describer):
        parrots.learn(describer, unlikely_captions(parrots, describer, 20))

    for phase in group_talk_phases(parrots, ROUNDS, existing=1, wanted=2, seed=seed):
        phase.work()
    assert [parrots.write(k, [0])[0] for k in (0, 1)] == STYLES
