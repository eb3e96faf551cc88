"""Every graph, at every precision, beside the network that it was written from."""

import functools
import shutil

import numpy as np
import onnx
import pytest
import torch
import torchvision
from safetensors.torch import load_file, save_file
from torchvision.models.feature_extraction import create_feature_extractor

from grouptalk.encoders import ENCODERS, Encoder, encoder_weights, load_encoder
from grouptalk.encoders.compiled import GRAPH_FILE, compiled_graph
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

published = pytest.mark.parametrize("name", ["siglip2", "resnet50"])
LEAST_COSINE = {"siglip2": 0.985, "resnet50": 0.965}  # ResNet's worst is the grey photo, at 0.974


def normalised(pixels, name):
    spec = ENCODERS[name]
    return torch.from_numpy((pixels / 255 - spec.mean) / spec.std).permute(0, 3, 1, 2).float()


@torch.no_grad()
def torch_siglip2(state, pixels):
    from transformers import SiglipVisionConfig, SiglipVisionModel

    model = SiglipVisionModel.from_pretrained(None, config=SiglipVisionConfig(), state_dict=state)
    return model.eval()(pixel_values=normalised(pixels, "siglip2")).pooler_output.numpy()


@torch.no_grad()
def torch_resnet50(state, pixels):
    model = torchvision.models.resnet50()
    model.load_state_dict(state)
    stages = ["layer4", "layer3", "layer2"]
    maps = create_feature_extractor(model.eval(), stages)(normalised(pixels, "resnet50"))
    return torch.cat([maps[stage].mean((2, 3)) for stage in stages], 1).numpy()


@pytest.fixture(scope="module")
def reference(pixels):
    @functools.cache
    def features(name):
        network = {"siglip2": torch_siglip2, "resnet50": torch_resnet50}[name]
        return network(load_file(encoder_weights(name, Settings())), pixels)

    return features


def least_cosine(features, expected):
    """What all photos share is taken out first, as it would flatter any encoder."""
    ours, theirs = features - expected.mean(0), expected - expected.mean(0)
    return ((ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)).min()


@published
def test_fp32_equals_torch(name, own_cache, pixels, reference):
    features = load_encoder(name, own_cache(name, precision="fp32")).encode(pixels)
    assert features.shape == (len(pixels), ENCODERS[name].dim)
    np.testing.assert_allclose(features, reference(name), atol=2e-3)


@published
def test_the_default_on_a_cpu_is_8_bits_and_close_to_torch(name, pixels, reference):
    encoder = load_encoder(name, Settings(device="cpu", precision="auto"))
    assert "int8" in encoder.fingerprint
    assert least_cosine(encoder.encode(pixels), reference(name)) > LEAST_COSINE[name]


@published
def test_no_two_neighbouring_weights_can_overflow_a_cpu_without_vnni(name):
    settings = Settings(device="cpu", precision="auto")
    file = settings.cache / "encoders" / load_encoder(name, settings).fingerprint / GRAPH_FILE
    tensors = [onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(file).graph.initializer]
    weights = [tensor for tensor in tensors if tensor.dtype == np.int8 and tensor.ndim]
    assert len(weights) == {"siglip2": 48, "resnet50": 53}[name]
    for weight in weights:
        # As the kernels read them: (inputs, outputs), with a convolution's channels innermost.
        by_input = weight if weight.ndim == 2 else weight.transpose(2, 3, 1, 0).reshape(-1, len(weight))
        pairs = np.add.reduceat(by_input, np.arange(0, len(by_input), 2), dtype=np.int32)
        assert 255 * np.abs(pairs).max() < 2**15


@published
def test_the_fp16_graph_and_padded_batches_are_right_when_a_cpu_runs_them(name, own_cache, pixels, reference):
    settings = own_cache(name)
    graph = compiled_graph(settings.cache / name, name, "fp16", lambda: encoder_weights(name, settings))
    encoder = Encoder(ENCODERS[name], graph, Runtime(settings))
    encoder.batch_size = 2
    assert least_cosine(encoder.encode(pixels[:3]), reference(name)[:3]) > 0.995


def test_fine_tuned_weights_replace_the_published_ones(own_cache, pixels, reference, tmp_path):
    settings = own_cache("resnet50", precision="auto")
    state = load_file(encoder_weights("resnet50", settings))
    state["layer4.2.bn3.bias"] += 1
    save_file(state, tmp_path / "tuned.safetensors")
    encoder = load_encoder("resnet50", settings, weights=tmp_path / "tuned.safetensors")
    assert (settings.cache / "encoders" / encoder.fingerprint).stat().st_mode & 0o777 == 0o700
    features = encoder.encode(pixels)
    np.testing.assert_allclose(features, torch_resnet50(state, pixels), atol=2e-3)
    assert not np.allclose(features, reference("resnet50"), atol=0.1)


@torch.no_grad()
def test_vgg16_from_a_local_file_equals_torch(tmp_path, pixels):
    torch.manual_seed(0)
    model = torchvision.models.vgg16(init_weights=False).eval()
    for layer in model.features:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)  # so that the photo still matters at the end
    save_file(model.state_dict(), tmp_path / "vgg16.safetensors")
    model.classifier = model.classifier[:5]
    expected = model(normalised(pixels[:2], "vgg16")).numpy()

    settings = Settings(cache=tmp_path / "cache", encoder_dir=tmp_path, device="cpu", precision="auto")
    features = load_encoder("vgg16", settings).encode(pixels[:2])
    shutil.rmtree(tmp_path)
    np.testing.assert_allclose(features, expected, atol=1e-3)
    assert np.abs(expected[0] - expected[1]).max() > 0.05


@pytest.mark.gpu
@pytest.mark.parametrize("asked", ["auto", "fp32"])
@published
def test_cuda_is_close_to_torch_whatever_is_in_the_batch(name, asked, pixels, reference):
    if Runtime(Settings(device="auto")).device != "cuda":
        pytest.skip("needs CUDA and onnxruntime-gpu")
    encoder = load_encoder(name, Settings(device="cuda", precision=asked))
    assert ("fp16" in encoder.fingerprint) == (asked == "auto")
    features = encoder.encode(np.concatenate([pixels, pixels]))  # a full batch and a short one
    assert least_cosine(features[: len(pixels)], reference(name)) > 0.995
    np.testing.assert_array_equal(features[: len(pixels)], features[len(pixels) :])
    np.testing.assert_array_equal(encoder.encode(pixels[2:3])[0], features[2])
