"""A tiny dataset, calls to the retraining routes, and control over real workers."""

import io
import json
import os
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import psutil
from PIL import Image
from skimage import data

from tests.support.server import wait_for

FINAL = ("succeeded", "failed", "cancelled")
PATIENCE = 900  # seconds; the first job on a machine downloads its encoder

_SUBJECTS = {
    "chelsea": "A zibbet looks at the camera.",
    "coffee": "A cup of morfle on a saucer.",
    "rocket": "A rocket stands on a launch pad.",
    "astronaut": "A woman in an orange suit.",
}


@cache
def photos() -> Mapping[str, tuple[bytes, str]]:
    """Sixteen JPEGs with a caption each: the quarters of four photos."""
    quarters = {}
    for subject, caption in _SUBJECTS.items():
        photo = Image.fromarray(getattr(data, subject)()).resize((256, 256))
        for number, (left, top) in enumerate([(0, 0), (128, 0), (0, 128), (128, 128)]):
            jpeg = io.BytesIO()
            photo.crop((left, top, left + 128, top + 128)).save(jpeg, "JPEG")
            quarters[f"{subject}-{number}"] = (jpeg.getvalue(), caption)
    return quarters


def a_photo() -> bytes:
    return photos()["chelsea-0"][0]


def sidecar_files(count: int = 16, *, folder: str = "", ending: str = "") -> dict[str, bytes]:
    files = {}
    for name, (jpeg, caption) in list(photos().items())[:count]:
        files |= {f"{folder}{name}.jpg": jpeg, f"{folder}{name}.txt": f"{caption}{ending}".encode()}
    return files


def zipped(files: Mapping[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return archive.getvalue()


def upload(client: httpx.Client, files: Mapping[str, bytes], to: str | None = None, **query: object) -> dict:
    """A new dataset, or more files for the one with the id `to`; returns it once it is checked."""
    path = f"/datasets/{to}/files" if to else "/datasets"
    return client.post(path, params={"wait": 100, **query}, content=zipped(files)).raise_for_status().json()


def submit(client: httpx.Client, dataset: str, name: str, **options: object) -> str:
    request = {"dataset": dataset, "name": name, "base_model": "fast", "epochs": 1, **options}
    return client.post("/jobs", json=request).raise_for_status().json()["id"]


def job_when(client: httpx.Client, job_id: str, *statuses: str) -> dict:
    """The job once it has one of the statuses, or else a final one."""

    def look() -> dict | None:
        job = client.get(f"/jobs/{job_id}").json()
        return job if job.get("status") in (*statuses, *FINAL) else None

    return wait_for(look, f"job {job_id}", PATIENCE)


def events_of(client: httpx.Client, job_id: str, **headers: str) -> dict[int, dict]:
    """Reads the stream to its end."""
    response = client.get(f"/jobs/{job_id}/events", headers=headers, timeout=PATIENCE).raise_for_status()
    blocks = [
        dict(line.split(": ", 1) for line in block.split("\n"))
        for block in response.text.split("\n\n")
        if "data: " in block
    ]
    return {int(block["id"]): json.loads(block["data"]) for block in blocks}


def ended_once(client: httpx.Client, job_id: str, status: str) -> dict:
    """Wait for the job's end, and check that it has one final state and at most one version."""
    job = job_when(client, job_id)
    assert job["status"] == status, job["error"]
    events = list(events_of(client, job_id).values())
    assert [event["status"] for event in events if event["status"] in FINAL] == [status]
    assert events[-1]["status"] == status
    assert [event["progress"] for event in events] == sorted(event["progress"] for event in events)
    versions = client.get(f"/models/{job['name']}").json().get("versions", [])
    made = [version["version"] for version in versions if version["job"] == job_id]
    assert made == ([job["model"]["version"]] if status == "succeeded" else [])
    return job


def caption_with(client: httpx.Client, model: str) -> httpx.Response:
    return client.post("/caption", params={"model": model}, content=a_photo())


def is_gone(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def before_pythonpath(folder: Path) -> str:
    """What is on the path already stays, since it may be the code under test."""
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


class Gate:
    """Holds the training processes of workers that were started with `environment`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir()
        hook = Path(__file__).parents[1] / "jobs" / "gate"
        self.environment = {"TRAINING_GATE": str(folder), "PYTHONPATH": before_pythonpath(hook)}

    def close(self, *stages: str) -> None:
        for stage in stages:
            (self._folder / stage).touch()

    def holds(self, stage: str) -> bool:
        return (self._folder / f"{stage}.held").exists()

    def held_in(self, stage: str) -> psutil.Process:
        held = self._folder / f"{stage}.held"
        wait_for(held.exists, f"a training process in the stage {stage}", PATIENCE)
        process = psutil.Process(int(held.read_text()))
        held.unlink()
        return process

    def open(self, stage: str) -> None:
        (self._folder / stage).unlink()


@contextmanager
def running(command: list[str], environment: Mapping[str, str]) -> Iterator[subprocess.Popen]:
    process = subprocess.Popen(command, env=environment)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()


def running_worker(settings: Mapping[str, object], gate: Gate):
    overrides = {f"GROUPTALK_{name.upper()}": str(value) for name, value in settings.items()}
    return running(
        [sys.executable, "-m", "grouptalk_cli", "worker"], os.environ | overrides | gate.environment
    )
