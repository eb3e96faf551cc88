from functools import cache
from pathlib import Path

from grouptalk.encoders import encoder_weights
from grouptalk.encoders.weights import text_weights, tokenizer_file
from grouptalk.hashing import sha256_of
from grouptalk.settings import Settings


def test_the_printed_files_are_all_that_a_host_without_a_network_needs(grouptalk, tmp_path, monkeypatch):
    hashed = cache(sha256_of)  # gigabytes, each asked for up to four times
    monkeypatch.setattr("grouptalk.encoders.weights.sha256_of", lambda path: hashed(path.resolve()))
    names = ("smolvlm-500m", "siglip2")
    printed = [Path(line.split("\t")[1]) for line in grouptalk("download", *names).out.splitlines()]
    (carried := tmp_path / "carried").mkdir()
    for file in printed:
        (carried / file.name).symlink_to(file)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    offline = Settings(cache=tmp_path / "empty", encoder_dir=carried)
    found = {
        find(name, offline) for name in names for find in (encoder_weights, text_weights, tokenizer_file)
    }
    assert found == set(carried.iterdir())
