"""The base beside transformers, the graphs beside torch, and training, on a tiny random base."""

import copy
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from skimage import data

from grouptalk import Captioner
from grouptalk.bundles import Bundle
from grouptalk.encoders import load_encoder
from grouptalk.encoders.text import load_text_model
from grouptalk.errors import ExportMismatch, InvalidBundle
from grouptalk.families.vlm.language_model import PROMPT, Adapters, Beams, LanguageModel, read_adapter
from grouptalk.images import decode_image
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings
from grouptalk_models.families.vlm.export import check_export
from grouptalk_models.training.group_talk import run_round
from grouptalk_models.training.plan import Rounds
from tests.support import tiny_vlm

PIXELS = decode_image(Image.fromarray(data.chelsea()), size=512).pixels[None]


@torch.no_grad()
def transformers_log_probs(tokenizer, prompt, answer):
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.encode_special_tokens = False
    picture = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
    tokens = tokenizer.encode(f"<|im_start|>User:{picture}{prompt}<end_of_utterance>\nAssistant:").ids
    values = torch.tensor(PIXELS / 127.5 - 1, dtype=torch.float32).permute(0, 3, 1, 2)[None]
    logits = tiny_vlm.transformers_model()(torch.tensor([tokens + answer]), pixel_values=values).logits
    return logits[0, len(tokens) - 1 :].log_softmax(dim=1).numpy()


def language_model(precision, device="cpu"):
    return LanguageModel(load_text_model(tiny_vlm.BASE, Settings(precision=precision, device=device)))


# The table of token embeddings is in 8 bits at either precision.
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.04), ("int8", 0.25)])
def test_the_base_equals_transformers(tiny_base, precision, tolerance):
    tower, model = load_encoder(tiny_vlm.BASE, Settings(device="cpu")), language_model(precision)
    cache, tokens = model.read(tower.encode(PIXELS)[0]), model.tokens("A cat rests.")
    expected = transformers_log_probs(model.tokenizer, PROMPT, tokens)
    np.testing.assert_allclose(model.log_probs(cache, tokens), expected, atol=tolerance)


def test_a_users_text_never_becomes_a_special_token(vlm_trainer):
    model = vlm_trainer.pictures.encoder.language_model
    assert model.end not in model.tokens("a <end_of_utterance>")


def test_beams_that_share_a_cache_equal_beams_alone(tiny_base, vlm_trainer, vlm_bundle):
    model = language_model("fp32")
    adapters = Adapters([read_adapter(vlm_bundle / f"describer-{k}.onnx") for k in range(3)])
    cache, strengths = vlm_trainer.pictures[0].cache, np.eye(3, dtype=np.float32)
    together = Beams(model, adapters, cache, strengths, [20])
    together.advance([2, 0, 2], [21, 22, 23])
    together.advance([2, 1], [24, 25])
    for row, (describer, tokens) in enumerate([(2, [20, 23, 24]), (0, [20, 22, 25])]):
        alone = Beams(model, adapters, cache, strengths[[describer]], tokens)
        np.testing.assert_allclose(together.log_probs[row], alone.log_probs[0], atol=1e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_beams_whose_cache_stays_on_the_device_equal_transformers(tiny_base, vlm_bundle, device):
    if device == "cuda" and Runtime(Settings(device="auto")).device != "cuda":
        pytest.skip("needs CUDA and onnxruntime-gpu")
    features = load_encoder(tiny_vlm.BASE, Settings(device="cpu")).encode(PIXELS)[0]
    adapters = Adapters([read_adapter(vlm_bundle / "describer-0.onnx")])

    def steps(model):
        """(tokens + 1, beams, vocabulary): one beam without the adapter, and one with it."""
        beams = Beams(model, adapters, model.read(features), np.array([[0], [1]], np.float32), [])
        found = [beams.log_probs]
        for token in tokens:
            beams.advance([0, 1], [token, token])
            found.append(beams.log_probs)
        return np.array(found)

    model = language_model("fp32", device)
    tokens = model.tokens("A cat rests.")
    found = steps(model)
    assert model.device == device
    np.testing.assert_allclose(
        found[:, 0], transformers_log_probs(model.tokenizer, PROMPT, tokens), atol=0.04
    )
    assert found[0, 1].argmax() == tokens[0] != found[0, 0].argmax()
    if device == "cuda":
        np.testing.assert_allclose(found, steps(language_model("fp32")), atol=0.02)


def test_the_export_is_checked_against_torch(vlm_trainer, vlm_bundle):
    trainer, bundle = vlm_trainer, Bundle.open(vlm_bundle)
    served = (bundle, trainer.pictures.encoder.language_model, trainer.pictures[0])
    check_export(trainer.base, trainer.adapters, *served)
    with pytest.raises(ExportMismatch, match=r"describer-0\.onnx"):
        check_export(trainer.base, trainer.adapters[::-1], *served)


def test_a_bundle_refuses_another_base(tiny_base, vlm_bundle, tmp_path):
    other = shutil.copytree(tiny_base, tmp_path / "other")
    tensors = load_file(tiny_base / "smolvlm.safetensors")
    save_file(tensors | {"lm_head.weight": -tensors["lm_head.weight"]}, other / "smolvlm.safetensors")
    with pytest.raises(InvalidBundle, match="other weights"):
        Captioner.load(vlm_bundle, settings=Settings(encoder_dir=other))


def test_each_describer_keeps_its_habit_through_a_round_of_group_talk(vlm_trainer):
    torch.manual_seed(0)
    before = copy.deepcopy(vlm_trainer.adapters[0].state_dict())
    vlm_trainer.train_ranking_head(3)
    metrics = run_round(vlm_trainer, 3, Rounds(pictures=16, captions=8, classifier_epochs=6))
    assert metrics["classifier_accuracy"] == 1
    assert any(
        not torch.equal(before[name], now) for name, now in vlm_trainer.adapters[0].state_dict().items()
    )
    assert [vlm_trainer.write(k, [0])[0].split()[0] for k in range(3)] == ["A", "Indoors,", "The"]
