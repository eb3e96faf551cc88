import subprocess
import sys
from importlib.metadata import version

import pytest


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["caption", "--help"], ["train", "--help"]])
def test_help_and_version_load_nothing_slow(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "grouptalk_cli", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "onnxruntime", "torch", "fastapi", "sqlalchemy", "httpx"}


def test_version_is_the_packages(grouptalk):
    assert grouptalk("--version").out == f"grouptalk {version('grouptalk')}\n"


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("caption", "PATH"),
        ("caption album --colour", "--colour"),
        ("caption album --beam-size 0", "beam_size"),
        ("caption album --describer 15", "describer"),
        ("caption album --sidecar .jpg", ".xmp"),
        ("caption album --output all.xlsx", ".csv"),
        ("caption album --output nowhere/all.csv", "nowhere"),
        ("caption album --server ftp://", "http://"),
        ("caption album --detail huge", "long"),
        ("alt album/cat.jpg", "is a file"),
        ("train album --name general", "reserved"),
        ("train album --name ../up", "letters"),
        ("train album --name a --encoder alexnet", "resnet50"),
        ("train album --name a --base-model fast --encoder siglip2", "uses the encoder resnet50"),
        ("train album --name a --from-scratch --base-model fast", "--base-model"),
        ("train album --name a --detach", "--server"),
        ("download alexnet", "siglip2"),
        ("model promote birds", "birds:2"),
        ("model delete birds", "--all"),
    ],
)
def test_a_wrong_call_exits_with_2_and_names_the_remedy(grouptalk, album, call, named):
    outcome = grouptalk(*call.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert named in outcome.err


def test_a_wrong_setting_is_named(grouptalk, album, monkeypatch):
    monkeypatch.setenv("GROUPTALK_THREADS", "many")
    outcome = grouptalk("caption", "album")
    assert outcome.status == 2
    assert outcome.err.startswith("Error: GROUPTALK_THREADS")


def test_download_says_where_the_weights_are(grouptalk):
    name, path = grouptalk("download", "resnet50").out.strip().split("\t")
    assert name == "resnet50"
    assert path.endswith(".safetensors")
