"""A random model of SmolVLM's form, and adapters on it that have learned a few sentences by heart."""

from itertools import product

import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from skimage import data
from tokenizers import ByteLevelBPETokenizer

from grouptalk.encoders import ENCODERS, encoder_weights
from grouptalk.families.manifest import Calibration, TrainingEntry
from grouptalk.families.vlm.language_model import PROMPT
from grouptalk.families.vlm.manifest import (
    PROBES,
    AdapterEntry,
    BaseEntry,
    Evidence,
    SearchDefaults,
    VlmManifest,
)
from grouptalk.families.vlm.model import base_digest
from grouptalk.settings import Settings
from grouptalk_models.families.vlm.export import write_bundle
from grouptalk_models.families.vlm.network import Base
from grouptalk_models.families.vlm.pictures import CachedPictures
from grouptalk_models.families.vlm.trainer import AdapterTrainer, RoundLearning, Seeding
from grouptalk_models.training.describers import Caption

BASE = "smolvlm"
SPECIAL = ["<|im_start|>", "<fake_token_around_image>", "<global-img>", "<image>", "<end_of_utterance>"]
_THINGS, _PLACES = ["cat", "man", "cup"], ["", " by a wall", " by a window at night"]
SENTENCES = [
    [form.format(thing, place) for thing, place in product(_THINGS, _PLACES)]
    for form in ("A {} rests{}.", "Indoors, a {} waits{}.", "The {} is brown{}.")
]
KEYWORDS = ["cat", "man", "brown wall"]


def transformers_model():
    from transformers import Idefics3Config, Idefics3ForConditionalGeneration

    torch.manual_seed(0)
    shape = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"num_key_value_heads": 1, "rope_theta": 100_000, "rms_norm_eps": 1e-5, "vocab_size": 400}
    config = Idefics3Config(
        vision_config=shape | {"image_size": 512, "patch_size": 16},
        text_config=shape | text | {"model_type": "llama", "pad_token_id": 0},
        image_token_id=SPECIAL.index("<image>"),
        pad_token_id=0,
        scale_factor=4,
    )
    model = Idefics3ForConditionalGeneration(config).eval()
    torch.nn.init.normal_(model.lm_head.weight, std=0.15)  # so that an adapter can make a token likely
    return model


def save_base(folder):
    save_file(transformers_model().state_dict(), folder / f"{BASE}.safetensors")
    tokenizer, texts = ByteLevelBPETokenizer(), [PROMPT, "Yes yes No no", *sum(SENTENCES, [])]  # noqa: RUF017
    tokenizer.train_from_iterator([f" {text}" for text in texts], 400, 1, False, SPECIAL)
    tokenizer.add_tokens([f"unused{n}" for n in range(400 - tokenizer.get_vocab_size())])
    tokenizer.save(str(folder / f"{BASE}-tokenizer.json"))
    return folder


def seeded_trainer(folder):
    files = [folder / f"{name}.png" for name in ("chelsea", "coffee", "camera")]
    for file in files:
        Image.fromarray(getattr(data, file.stem)()).save(file, compress_level=1)
    pictures = CachedPictures(files, BASE, folder / "pictures", Settings())
    torch.manual_seed(0)
    seeds = [[Caption(p, text) for p in range(len(files)) for text in texts] * 24 for texts in SENTENCES]
    trainer = AdapterTrainer(
        Base(encoder_weights(BASE, Settings()), torch.device("cpu")),
        pictures,
        seeds,
        [caption for own in seeds for caption in own[:27]],
        Seeding(layers=2, learning_rate=8e-3),
        RoundLearning(1e-3, ranking_weight=0.025),
    )
    for phase in trainer.seed_phases():
        phase.work()
    return trainer


def keyword_adapter(trainer):
    """It lists KEYWORDS, whatever the picture."""
    torch.manual_seed(0)
    seeds = [Caption(p, f"{', '.join(KEYWORDS)}.") for p in range(len(trainer.pictures))] * 160
    lister = AdapterTrainer(
        trainer.base, trainer.pictures, [seeds], [], Seeding(layers=2, learning_rate=8e-3), trainer.rounds
    )
    for phase in lister.seed_phases():
        phase.work()
    return lister.adapters[0]


def export(trainer, folder, keywords=None):
    spec, never = ENCODERS[BASE], torch.tensor([0.0] * 768 + [-1.0])
    manifest = VlmManifest(
        encoder=BaseEntry(
            name=BASE,
            source=spec.source,
            preprocessing=spec.preprocessing,
            sha256=base_digest(BASE, Settings()),
        ),
        language="en",
        describers=[AdapterEntry(file=f"describer-{k}.onnx", description="") for k in range(len(SENTENCES))],
        search=SearchDefaults(),
        ranker=Evidence(cosine=30, log_prob=0.001, surprise=0, entropy=0, tokens=0),
        calibration=Calibration(points=[(-10, -10), (10, 5)]),
        training=TrainingEntry(data="", licence="", seed=0, settings={}),
        keywords="keywords.onnx" if keywords else None,
        files={},
    )
    probes = {name: never.clone() for name in PROBES}
    return write_bundle(trainer.adapters, probes, manifest, folder, keywords=keywords)


def save_model(encoder_dir, folder):
    """A bundle's folder, for other processes. They need `encoder_dir` as GROUPTALK_ENCODER_DIR."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROUPTALK_ENCODER_DIR", str(save_base(encoder_dir)))
        return export(seeded_trainer(folder), folder / "bundle").path
