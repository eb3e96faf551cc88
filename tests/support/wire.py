"""Talking to a test server below the level of an HTTP library, and reading what it says of itself."""

import base64
import http.client
import io
import json
import socket
import zipfile
from typing import Self

import httpx
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from tests.support.server import Server


def data_url(image: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(image).decode()}"


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


def refusal(response) -> tuple[int, str]:
    """The status and the code of an error, once its shape is checked."""
    error = response.json()["error"]
    assert set(error) == {"code", "message", "param"}
    return response.status_code, error["code"]


def metric(server: Server, name: str, **labels: str) -> float:
    families = text_string_to_metric_families(server.client.get("/metrics").raise_for_status().text)
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class RawRequest:
    """A request whose headers have been sent; the test decides what follows, and when."""

    def __init__(self, server: Server, target: str, length: int, headers: dict[str, str] | None = None):
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        fields = {"Host": "localhost", "Content-Length": length, **(headers or {})}
        lines = [f"{target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
        self.send("\r\n".join(lines).encode())

    def send(self, data: bytes) -> Self:
        self.socket.sendall(data)
        return self

    def wait_for_continue(self) -> None:
        """After `Expect: 100-continue`: until the server has let the request in and asks for its body."""
        expected = b"HTTP/1.1 100 Continue\r\n\r\n"
        assert self.socket.recv(len(expected)) == expected

    def answer(self) -> tuple[int, dict]:
        response = http.client.HTTPResponse(self.socket)
        response.begin()
        return response.status, json.loads(response.read())

    def refusal(self) -> tuple[int, str]:
        status, body = self.answer()
        return status, body["error"]["code"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()


def queue_a_job(client: httpx.Client, prefix: str = "", headers: dict[str, str] | None = None) -> str:
    """Upload a tiny dataset and submit a job on it. Returns the job's id."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for index in range(24):
            with files.open(f"{index}.png", "w") as file:
                Image.effect_noise((32, 32), 40 + index).save(file, "PNG")
            files.writestr(f"{index}.txt", "Some grey noise.")
    dataset = client.post(
        f"{prefix}/datasets", content=archive.getvalue(), headers=headers
    ).raise_for_status()
    wanted = {"dataset": dataset.json()["id"], "name": "noise"}
    return client.post(f"{prefix}/jobs", json=wanted, headers=headers).raise_for_status().json()["id"]
