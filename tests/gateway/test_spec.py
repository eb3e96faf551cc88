import os
import re
import subprocess
import sys

import pytest
import schemathesis

from tests.support.server import running_server
from tests.support.wire import queue_a_job


@pytest.fixture(scope="module")
def spec(server) -> dict:
    return server.client.get("/openapi.json").json()


@pytest.mark.parametrize(
    "path", ["/caption", "/caption/batch", "/rank", "/huggingface", "/v1/chat/completions", "/v1/responses"]
)
def test_the_examples_in_the_spec_run(server, spec, path):
    body = spec["paths"][path]["post"]["requestBody"]["content"]["application/json"]
    response = server.client.post(path, json=body.get("example") or body["schema"]["examples"][0])
    assert response.status_code == 200
    assert not re.search(r'"error": ?(?!null)\S', response.text)  # of an entry in a batch


def test_every_route_that_needs_a_key_says_so(spec):
    open_paths = {
        path for path, item in spec["paths"].items() for route in item.values() if "security" not in route
    }
    assert open_paths == {"/healthz", "/readyz"}


def test_generated_requests_get_no_server_error_and_answers_match_the_spec(tmp_path):
    """For a longer run, set SCHEMATHESIS_EXAMPLES."""
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    examples = os.environ.get("SCHEMATHESIS_EXAMPLES", "5")
    options = f"--checks {checks} --phases examples,fuzzing --seed 1 --max-examples {examples} --no-color"
    with running_server(default_model="fast") as server:
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{server.url}/openapi.json",
            *options.split(),
            f"--header=Authorization: {server.client.headers['Authorization']}",
        ]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert '"level": "error"' not in server.log()


def test_a_jobs_events_and_errors_match_the_spec(server):
    job = queue_a_job(server.client)
    server.client.post(f"/jobs/{job}/cancel").raise_for_status()
    schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
    checks = [schemathesis.checks.content_type_conformance, schemathesis.checks.response_schema_conformance]
    admin = {"Authorization": server.client.headers["Authorization"]}
    for path, job_id, status in (("/jobs/{id}/events", job, 200), ("/jobs/{id}/report", "none", 404)):
        case = schema[path]["GET"].Case(path_parameters={"id": job_id})
        assert case.call_and_validate(checks=checks, headers=admin).status_code == status
