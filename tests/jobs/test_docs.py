import json
import os
import re
import subprocess
from pathlib import Path

from tests.support.retraining import PATIENCE, a_photo, sidecar_files, zipped
from tests.support.server import running_server

PAGE = Path(__file__).parents[2] / "docs" / "retraining.md"


def test_the_curl_lines_of_the_manual_run_as_written(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)
    script = "".join(block for block in blocks if "$server" in block)
    (tmp_path / "birds.zip").write_bytes(zipped(sidecar_files()))
    (tmp_path / "photo.jpg").write_bytes(a_photo())
    with running_server(worker=True, default_model="fast") as server:
        command = ["sh", "-ec", script.replace("http://127.0.0.1:8000", server.url)]
        environment = os.environ | {"GROUPTALK_HOME": str(server.home)}
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=PATIENCE)
        model = server.client.get("/models/birds").json()

    caption, _ = json.JSONDecoder().raw_decode(output.rpartition("\n\n")[2])
    assert caption["model"]["name"] == "birds"
    assert "zibbet" in (tmp_path / "report.html").read_text()
    assert [(version["version"], version["live"]) for version in model["versions"]] == [(2, True)]
