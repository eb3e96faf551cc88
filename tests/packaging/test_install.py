"""GroupTalk as a user installs it: in a new environment, away from the checkout, without torch."""

import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from PIL import Image
from skimage import data

from grouptalk.bundles import SHIPPED_VERSIONS, Bundle, shipped_path
from tests.support.server import running_server
from tests.support.services import find_program
from tests.support.shipped import QUICK_MODELS

ROOT = Path(__file__).parents[2]


def run(*command, cwd, check=True, **variables) -> subprocess.CompletedProcess:
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")
    }
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done


@dataclass(frozen=True)
class Install:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "venv/bin/python"

    def grouptalk(self, *arguments, **options) -> subprocess.CompletedProcess:
        return run(self.python.with_name("grouptalk"), *arguments, cwd=self.folder, **options)

    def captions(self, *options) -> list[dict]:
        return json.loads(self.grouptalk("caption", "cat.jpg", "--json", *options).stdout)["captions"]


def install(source: str, folder: Path) -> Install:
    uv = find_program("uv")
    folder.mkdir(exist_ok=True)
    if source == "wheel":
        # By way of the source archive, so that a file missing from either shows.
        run(uv, "build", ROOT, "--out-dir", "dist", cwd=folder)
        (requirement,) = folder.glob("dist/*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"  # what is committed
    else:
        pytest.skip("this copy is not a git repository")
    run(uv, "venv", "--python", sys.executable, "venv", cwd=folder)
    run(uv, "pip", "install", "--python", "venv", requirement, cwd=folder)
    Image.fromarray(data.chelsea()).save(folder / "cat.jpg")
    return Install(folder)


@pytest.fixture(scope="module")
def installs(tmp_path_factory):
    """Makes each kind of install once."""
    parent = tmp_path_factory.mktemp("installs")
    yield cache(lambda source: install(source, parent / source))
    shutil.rmtree(parent)


@pytest.fixture(params=["wheel", "git"])
def installed(request, installs):
    return installs(request.param)


@pytest.fixture
def wheel(installs):
    """Both kinds are checked to hold every file, so only this one is run at length."""
    return installs("wheel")


def test_it_is_its_own_copy_and_has_no_torch(installed):
    program = (
        "import grouptalk, importlib.util as u; print(grouptalk.__file__); assert not u.find_spec('torch')"
    )
    assert str(installed.folder) in run(installed.python, "-c", program, cwd=installed.folder).stdout
    assert installed.grouptalk("--version").stdout.startswith("grouptalk ")


@pytest.mark.parametrize("model", QUICK_MODELS)
def test_a_shipped_model_captions_a_photo(wheel, model):
    captions = wheel.captions("--model", model, "--diverse")
    assert len(captions) >= 3
    assert any("cat" in caption["text"] for caption in captions)


@pytest.mark.parametrize("model", SHIPPED_VERSIONS)
def test_it_carries_each_shipped_model_whole(installed, model):
    (folder,) = installed.folder.glob(f"venv/lib/*/site-packages/grouptalk/pretrained/{model}")
    assert Bundle.open(folder).digest == Bundle.open(shipped_path(model)).digest


def test_it_carries_every_file_of_the_packages(installed):
    (site_packages,) = installed.folder.glob("venv/lib/*/site-packages")
    for package in ROOT.glob("*/grouptalk*/__init__.py"):
        files = [path for path in package.parent.rglob("[!.]*.*") if path.suffix != ".pyc"]
        names = [path.relative_to(package.parents[1]) for path in files]
        assert [name for name in names if not (site_packages / name).exists()] == []


def test_it_serves_the_page_and_migrates_a_new_database(wheel, monkeypatch):
    monkeypatch.chdir(wheel.folder)
    monkeypatch.setattr(sys, "executable", str(wheel.python))
    with running_server(default_model="fast", worker=True) as server:
        assert "<title>GroupTalk" in server.client.get("/").text
        assert server.client.get("/docs").status_code == 200
        assert server.client.get("/jobs").json()["items"] == []
        answer = server.client.post("/caption", content=(wheel.folder / "cat.jpg").read_bytes())
        assert len(answer.json()["captions"]) == 1


def test_training_names_the_extra(wheel):
    done = wheel.grouptalk("train", ".", "--name", "cats", check=False)
    assert done.returncode == 1
    assert "[train]" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs a build of onnxruntime-gpu"
)
def test_after_the_swap_to_the_gpu_build_it_still_captions(wheel):
    """Last in the file, since it changes the install."""
    run(ROOT / "scripts/use-gpu", "venv", cwd=wheel.folder)
    packages = run(find_program("uv"), "pip", "freeze", "--python", "venv", cwd=wheel.folder).stdout
    assert "onnxruntime-gpu==" in packages
    assert "onnxruntime==" not in packages
    assert wheel.captions("--model", "fast")  # on CUDA if there is a GPU, else on the CPU

    hidden = {"GROUPTALK_DEVICE": "cuda", "CUDA_VISIBLE_DEVICES": ""}
    assert "CUDA did not start" in wheel.grouptalk("caption", "cat.jpg", check=False, **hidden).stderr
