import gc
import os
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import save_file

from grouptalk.encoders import encoder_weights, load_encoder, prepare_encoder
from grouptalk.errors import EncoderUnavailable, InvalidOptions
from grouptalk.settings import Settings


@pytest.mark.parametrize("name", ["siglip2", "resnet50"])
def test_a_photos_vector_ignores_its_neighbours_and_the_threads(name, pixels):
    alone = load_encoder(name, Settings(threads=1)).encode(pixels[:1])[0]
    encoder = load_encoder(name, Settings(threads=3))
    black, white = np.zeros_like(pixels[0]), np.full_like(pixels[0], 255)
    with ThreadPoolExecutor(2) as pool:
        first, last = pool.map(encoder.encode, [np.stack([pixels[0], black]), np.stack([white, pixels[0]])])
    with encoder.at_work(), encoder.at_work(), encoder.at_work():  # as on a busy server
        np.testing.assert_array_equal(encoder.encode(pixels[:1])[0], alone)
    np.testing.assert_array_equal(first[0], alone)
    np.testing.assert_array_equal(last[1], alone)
    assert np.isfinite([first[1], last[0]]).all()


def test_a_busy_encoder_goes_on_when_its_cache_is_cleared(own_cache, pixels):
    settings = own_cache("resnet50", threads=2)
    encoder = load_encoder("resnet50", settings)
    before = encoder.encode(pixels[:1])
    shutil.rmtree(settings.cache)
    with encoder.at_work(), encoder.at_work():
        np.testing.assert_array_equal(encoder.encode(pixels[:1]), before)


def test_an_encoder_is_shared_while_it_is_used_and_freed_afterwards():
    settings = Settings(threads=3)
    encoder = load_encoder("resnet50", settings)
    assert load_encoder("resnet50", settings) is encoder
    watcher = weakref.ref(encoder)
    del encoder
    gc.collect()
    assert watcher() is None


def test_pixels_of_another_type_or_shape_are_refused(pixels):
    encoder = load_encoder("resnet50", Settings())
    assert encoder.encode(pixels[:0]).shape == (0, 3584)
    for wrong in (pixels[0], pixels / 255, pixels[:, :100]):
        with pytest.raises(ValueError, match="Expected uint8"):
            encoder.encode(wrong)


def test_an_unknown_encoder_is_answered_with_the_known_ones():
    with pytest.raises(InvalidOptions, match="siglip2, resnet50, vgg16"):
        load_encoder("../resnet", Settings())


def test_a_precision_that_the_device_lacks_is_refused():
    with pytest.raises(EncoderUnavailable, match="Use auto, int8 or fp32"):
        load_encoder("resnet50", Settings(device="cpu", precision="fp16"))


def test_a_damaged_graph_is_built_again(own_cache, caplog):
    settings = own_cache("resnet50")
    prepare_encoder("resnet50", settings)
    for file in ("encoder.onnx", "encoder.data", "checksums.json"):
        (path,) = settings.cache.glob(f"encoders/*/{file}")
        whole = path.read_bytes()
        middle = len(whole) // 2
        path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
        abandoned = path.parent.with_name(f"{path.parent.name}.1.partial")
        abandoned.mkdir()
        caplog.clear()

        load_encoder("resnet50", settings)
        gc.collect()  # or the next load would share this one
        assert path.read_bytes() == whole, file
        assert "is damaged" in caplog.text
        assert "Building the" in caplog.text
        assert not abandoned.exists()


def test_processes_that_start_together_share_one_graph_and_later_ones_need_no_weights(own_cache):
    settings = own_cache("resnet50")
    program = (
        "import sys; from grouptalk.encoders import load_encoder; from grouptalk.settings import Settings\n"
        "load_encoder('resnet50', Settings())\n"
        "assert not {'torch', 'onnx', 'huggingface_hub'} & set(sys.modules), 'a slow import'"
    )
    offline = os.environ | {"GROUPTALK_CACHE": str(settings.cache), "HF_HUB_OFFLINE": "1"}
    supplied = offline | {"GROUPTALK_ENCODER_DIR": str(settings.encoder_dir)}
    processes = [subprocess.Popen([sys.executable, "-c", program], env=supplied) for _ in range(3)]
    assert [process.wait(300) for process in processes] == [0, 0, 0]
    assert len([path for path in (settings.cache / "encoders").iterdir() if path.is_dir()]) == 1

    written = {path: path.stat().st_mtime_ns for path in settings.cache.rglob("*")}
    subprocess.run([sys.executable, "-c", program], env=offline, check=True)
    assert {path: path.stat().st_mtime_ns for path in settings.cache.rglob("*")} == written


def test_a_cache_that_cannot_be_written_names_the_setting(own_cache):
    settings = own_cache("resnet50")
    settings.cache.write_text("a file")
    with pytest.raises(EncoderUnavailable, match="Set GROUPTALK_CACHE"):
        load_encoder("resnet50", settings)


def test_a_cloned_repository_may_be_supplied(tmp_path):
    (tmp_path / "resnet50").mkdir()
    file = tmp_path / "resnet50" / "model.safetensors"
    file.symlink_to(encoder_weights("resnet50", Settings()))
    assert encoder_weights("resnet50", Settings(encoder_dir=tmp_path, cache=tmp_path / "cache")) == file


def test_supplied_weights_that_are_not_the_pinned_ones_are_refused(tmp_path):
    save_file({"conv1.weight": np.zeros(3, np.float32)}, tmp_path / "resnet50.safetensors")
    with pytest.raises(EncoderUnavailable, match="its hash differs"):
        load_encoder("resnet50", Settings(encoder_dir=tmp_path, cache=tmp_path / "cache"))


def test_vgg16_without_a_file_says_how_to_supply_one():
    with pytest.raises(EncoderUnavailable, match=r"vgg16\.safetensors.*GROUPTALK_ENCODER_DIR"):
        load_encoder("vgg16", Settings(encoder_dir=None))


@pytest.mark.parametrize(
    ("tensors", "complaint"),
    [
        (None, "not a safetensors file"),
        ({"other": np.zeros(1, np.float32)}, r"features\.0\.weight"),
        ({"features.0.weight": np.zeros(1, np.float32)}, r"has shape \(1,\)"),
        ({"features.0.weight": np.full((64, 3, 3, 3), np.nan, np.float32)}, "not finite"),
    ],
)
def test_unusable_weights_are_named_and_leave_no_graph(tensors, complaint, tmp_path):
    file = tmp_path / "vgg16.safetensors"
    file.write_text("a pickle, say") if tensors is None else save_file(tensors, file)
    with pytest.raises(EncoderUnavailable, match=complaint) as caught:
        load_encoder("vgg16", Settings(encoder_dir=tmp_path, cache=tmp_path / "cache"))
    assert str(file) in caught.value.message
    assert not any(path.is_dir() for path in (tmp_path / "cache" / "encoders").iterdir())
