"""Fine-tunes the top of a CNN encoder, so that the trained describers' losses fall further."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision import models

from grouptalk.encoders import ENCODERS
from grouptalk.images import decode_image
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.phases import Phase

_RATE_SHARE = 0.02  # of the describers' rate
_PHASE_STEPS = 20
_TRAINED_LAYERS = {"resnet50": ("layer4.",), "vgg16": ("features.24.", "features.26.", "features.28.")}


class Cnn(nn.Module):
    """Computes in torch what the encoder of the same name computes in ONNX Runtime."""

    def __init__(self, name: str, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.name = name
        with torch.device("meta"):
            self.network = models.get_model(name)
        self.network.load_state_dict({key: value.clone() for key, value in weights.items()}, assign=True)
        for key, parameter in self.network.float().named_parameters():
            parameter.requires_grad_(key.startswith(_TRAINED_LAYERS[name]))

    def forward(self, pixels: Tensor) -> Tensor:
        """pixels: uint8 (batch, 224, 224, 3)."""
        network, spec = self.network.eval(), ENCODERS[self.name]  # small batches would spoil its statistics
        mean, std = (torch.tensor(values, device=pixels.device) for values in (spec.mean, spec.std))
        images = ((pixels / 255 - mean) / std).permute(0, 3, 1, 2)
        if self.name == "vgg16":
            features: Tensor = network.classifier[:5](network.features(images).flatten(1))
            return features
        second = network.layer2(
            network.layer1(network.maxpool(network.relu(network.bn1(network.conv1(images)))))
        )
        third = network.layer3(second)
        return torch.cat([maps.mean(dim=(2, 3)) for maps in (network.layer4(third), third, second)], dim=1)


def cnn_phases(trainer: Trainer, cnn: Cnn, files: Sequence[Path]) -> list[Phase]:
    """A round's worth of steps for each describer, on pixels. `files` are the corpus's images, by number."""
    trainer.add_module("cnn", cnn.to(trainer.model.device))
    tuned = [parameter for parameter in cnn.parameters() if parameter.requires_grad]
    trainer.optimizer.add_param_group({"params": tuned, "share": _RATE_SHARE, "weight_decay": 0.0})
    plan, corpus = trainer.plan, trainer.corpus

    def seen_through_cnn(rows: Tensor) -> Tensor:
        pixels = np.stack([decode_image(files[owner]).pixels for owner in corpus.owners[rows].tolist()])
        images: Tensor = trainer.model.reader(cnn(torch.from_numpy(pixels).to(trainer.model.device)))
        return images

    def train(describer: int, steps: int) -> dict[str, float]:
        # Only the encoder learns here: on captions of every group, the describers would grow alike again.
        trainer.learn_shared_layers(False)
        for network in trainer.model.describers:
            network.requires_grad_(False)
        rows, on_pixels = corpus.draw(steps * plan.batch_size), replace(corpus, images=seen_through_cnn)
        loss = trainer.train_on(
            describer, rows, lambda _: plan.round_learning_rate, ranking=1.0, corpus=on_pixels
        )
        return {"loss": loss}

    steps = min(_PHASE_STEPS, plan.round_steps)
    turns = list(range(len(trainer.model.describers))) * (plan.round_steps // steps)
    return [
        Phase("grouptalk", 30 * steps * plan.batch_size, partial(train, describer, steps))
        for describer in turns
    ]
