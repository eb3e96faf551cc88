"""Captions a folder, kills the command halfway, runs it again, and compares its pace with a server's.

The photos are copied to a temporary folder first. The exit status is 1 if a check fails.
"""

import argparse
import asyncio
import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from benchmarks.load import Client, peak_rate
from grouptalk.images import IMAGE_SUFFIXES
from grouptalk.settings import Settings
from tests.support.server import running_server


@dataclass(frozen=True)
class Run:
    seconds: float  # from the start of the process to its end
    arrivals: list[float]  # of the photos that this run captioned itself


def copy_photos(source: Path, target: Path, count: int) -> list[Path]:
    """A source with too few photos is gone through again."""
    found = sorted(path for path in source.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if not found:
        sys.exit(f"There are no photos in {source}.")
    target.mkdir()
    return [
        Path(shutil.copyfile(photo, target / f"{number:06}{photo.suffix}"))
        for number, photo in enumerate(islice(cycle(found), count))
    ]


def caption(folder: Path, model: str, kill_after: int | None = None) -> Run:
    command = [sys.executable, "-m", "grouptalk_cli", "caption", folder, "--model", model, "--diverse"]
    outputs = ["--json", "--sidecar", ".txt", "--output", folder / "metadata.jsonl"]
    done_before = {path.stem for path in folder.glob("*.txt")}
    started, arrivals = time.perf_counter(), []
    with subprocess.Popen([*command, *outputs], stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            if Path(json.loads(line)["path"]).stem not in done_before:
                arrivals.append(time.perf_counter())
            if len(arrivals) == kill_after:
                process.kill()
                break
    return Run(time.perf_counter() - started, arrivals)


def server_rate(photos: list[Path], model: str, seconds: float) -> float:
    home = Settings().home  # where a trained model is
    with running_server(home, default_model=model) as server:
        bodies = [photo.read_bytes() for photo in photos[:: max(len(photos) // 200, 1)]]
        return asyncio.run(peak_rate(Client(server.port), bodies, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="photos to copy from")
    parser.add_argument("--model", default="general")
    parser.add_argument("--photos", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=30, help="how long the server is measured")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "photos")
        photos = copy_photos(arguments.folder, folder, arguments.photos)
        peak = server_rate(photos, arguments.model, arguments.seconds)
        first = caption(folder, arguments.model, kill_after=len(photos) // 2)
        written = {path: path.stat().st_mtime_ns for path in folder.glob("*.txt")}
        runs = [first, caption(folder, arguments.model)]
        rows = [json.loads(line) for line in (folder / "metadata.jsonl").read_text("utf-8").splitlines()]
        rewritten = sum(path.stat().st_mtime_ns != stamp for path, stamp in written.items())
        agreeing = sum(
            (folder / row["file_name"]).with_suffix(".txt").read_text("utf-8").splitlines() == row["text"]
            for row in rows
        )

    # The first results come in a burst whose work began before the first of them.
    steady = [run.arrivals[len(run.arrivals) // 10 :] for run in runs]
    rate = sum(len(times) - 1 for times in steady) / sum(times[-1] - times[0] for times in steady)
    overall = len(photos) / sum(run.seconds for run in runs)
    print(
        f"Server: {peak:.1f} photos/s. The command was killed after {len(written)} of {len(photos)} photos."
    )
    print(
        f"The command with both of its starts: {overall:.1f} photos/s, {overall / peak:.0%} of the server's"
    )
    checks = {
        f"The command at work: {rate:.1f} photos/s, {rate / peak:.0%} of the server's": rate >= 0.9 * peak,
        f"A row for each photo, once: {len(rows)}": [row["file_name"] for row in rows]
        == [p.name for p in photos],
        f"Sidecars that agree with their row: {agreeing}": agreeing == len(photos),
        f"Sidecars written twice: {rewritten}": rewritten == 0,
    }
    for check, holds in checks.items():
        print("ok    " if holds else "FAILED", check)
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
