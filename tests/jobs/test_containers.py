"""The container files, checked without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from grouptalk.settings import Settings
from tests.support.retraining import (
    PATIENCE,
    caption_with,
    ended_once,
    running,
    sidecar_files,
    submit,
    upload,
)
from tests.support.server import free_port, wait_for
from tests.support.services import Postgres, Redis, find_program

ROOT = Path(__file__).parents[2]
PLAIN, GPU = "docker-compose.yml", "docker-compose.gpu.yml"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def compose(tmp_path):
    """The services as Compose reads them, apart from the developer's own .env and shell."""

    def config(*files, **environment):
        options = [f"--file={shutil.copy(ROOT / file, tmp_path)}" for file in files]
        command = [find_program("docker-compose"), *options, "config", "--format=json"]
        return json.loads(subprocess.check_output(command, env={"HOME": str(tmp_path), **environment}))[
            "services"
        ]

    return config


def test_the_dockerfile_passes_hadolint():
    subprocess.run([shutil.which("hadolint", path=PATH), ROOT / "docker/Dockerfile"], check=True)


def test_only_the_gateway_is_published_and_on_loopback_until_told_otherwise(compose):
    def published(services):
        return [
            (name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])
        ]

    assert published(compose(PLAIN)) == [("gateway", "127.0.0.1")]
    assert published(compose(PLAIN, GROUPTALK_BIND="0.0.0.0")) == [("gateway", "0.0.0.0")]


def test_the_gateway_starts_without_the_image_that_has_torch(compose):
    services, needed = compose(PLAIN), ["gateway"]
    for name in needed:
        needed += services[name].get("depends_on", {})
    assert {services[name]["build"]["target"] for name in needed if "build" in services[name]} == {"gateway"}


def test_on_loopback_the_gateway_answers_to_no_outside_name(compose):
    def allowed(**environment):
        return compose(PLAIN, **environment)["gateway"]["environment"]["GROUPTALK_ALLOWED_HOSTS"]

    assert allowed() == "gateway"
    assert allowed(GROUPTALK_BIND="0.0.0.0") == "gateway,*"
    assert allowed(GROUPTALK_ALLOWED_HOSTS="captions.example") == "captions.example"


def test_settings_are_passed_on_from_the_shell_and_from_a_file(compose, tmp_path):
    (tmp_path / ".env").write_text("GROUPTALK_THREADS=3\nGROUPTALK_API_KEYS=from-file\n")
    services = compose(PLAIN, HF_HUB_OFFLINE="1", GROUPTALK_ROOT_PATH="/captions")
    for name in ("gateway", "worker"):
        environment = services[name]["environment"]
        passed = ("HF_HUB_OFFLINE", "GROUPTALK_ROOT_PATH", "GROUPTALK_THREADS", "GROUPTALK_API_KEYS")
        assert [environment[key] for key in passed] == ["1", "/captions", "3", "from-file"]
        assert environment.get("HF_ENDPOINT") is None  # an empty one would break the download


def test_the_gpu_file_gives_cuda_to_the_gateway_and_the_worker(compose):
    services, dockerfile = compose(PLAIN, GPU), (ROOT / "docker/Dockerfile").read_text()
    for name in ("gateway", "worker"):
        service = services[name]
        assert f" AS {service['build']['target']}\n" in dockerfile
        assert service["build"]["args"]["DEVICE"] == service["environment"]["GROUPTALK_DEVICE"] == "cuda"
        assert service["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


class LocalServices:
    """Runs a service's commands on this machine, with its volumes and addresses mapped to local ones."""

    def __init__(self, services, folder):
        self._services = services
        self.mapped = {"/cache": str(Settings().cache)}  # so that nothing is downloaded again
        for volume in ("/data", "/secrets"):
            self.mapped[volume] = str(folder / volume[1:])
            Path(self.mapped[volume]).mkdir()

    def local(self, text):
        return re.sub("|".join(self.mapped), lambda match: self.mapped[match[0]], text).replace("$$", "$")

    def environment(self, name):
        given = self._services[name].get("environment", {})
        host = {key: value for key, value in os.environ.items() if not key.startswith("GROUPTALK_")}
        return host | {"PATH": PATH} | {key: self.local(value) for key, value in given.items() if value}

    def command(self, name):
        return [self.local(word) for word in self._services[name]["command"]]

    def is_healthy(self, name, *options):
        _, program, *arguments = self._services[name]["healthcheck"]["test"]
        command = [
            program if program == "python" else find_program(program),
            *options,
            *map(self.local, arguments),
        ]
        return subprocess.run(command, env=self.environment(name), capture_output=True).returncode == 0


def test_the_compose_files_own_commands_caption_a_photo_and_finish_a_job(compose, tmp_path):
    services = LocalServices(compose(PLAIN, GROUPTALK_DEFAULT_MODEL="fast"), tmp_path)
    postgres_settings = services.environment("postgres")
    user, password_file = (
        postgres_settings["POSTGRES_USER"],
        Path(postgres_settings["POSTGRES_PASSWORD_FILE"]),
    )
    passwords = set()
    for _ in range(2):
        subprocess.run(services.command("secrets"), env=services.environment("secrets"), check=True)
        passwords.add(password_file.read_text().strip())
    [password] = passwords

    with ExitStack() as stack:
        redis = stack.enter_context(Redis(services.command("redis")[1:]))
        postgres = stack.enter_context(Postgres(user, password))
        postgres.new_database(user)  # as its image does
        port = free_port()
        services.mapped |= {
            "redis:6379": f"127.0.0.1:{redis.port}",
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "8000": str(port),
        }
        assert services.is_healthy("postgres", "-p", str(postgres.port))
        assert services.is_healthy("redis", "-p", str(redis.port))
        assert not services.is_healthy("worker")
        for name in ("gateway", "worker"):
            stack.enter_context(running(services.command(name), services.environment(name)))
        wait_for(lambda: services.is_healthy("gateway") and services.is_healthy("worker"), "health", PATIENCE)

        client = stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        )
        assert caption_with(client, "fast").json()["captions"]
        assert client.get("/jobs").status_code == 401
        client.headers["Authorization"] = (
            f"Bearer {Path(services.local('/data/admin-key')).read_text().strip()}"
        )
        job = ended_once(client, submit(client, upload(client, sidecar_files())["id"], "birds"), "succeeded")
        assert caption_with(client, "birds").json()["model"] == job["model"]
