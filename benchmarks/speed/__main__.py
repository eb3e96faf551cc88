"""Measures both shipped models in one run and prints Markdown. Run it on an idle Linux machine."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.speed.encoder import EncoderTimes, measure_encoder
from benchmarks.speed.gateway import CLIENTS, STAGES, GatewayTimes, measure_gateway
from grouptalk.bundles import Bundle, shipped_path
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

MODELS = ("general", "fast")
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Measured:
    encoder: EncoderTimes
    gateway: GatewayTimes
    cider: dict[str, float]  # by precision; empty without a dataset


def measure(model: str, arguments: argparse.Namespace) -> Measured:
    print(f"Measuring {model}", file=sys.stderr)
    encoder = Bundle.open(shipped_path(model)).manifest.encoder.name
    precisions = ("fp32", "auto") if arguments.dataset else ()
    return Measured(
        measure_encoder(encoder, max(3, arguments.requests // 3)),
        measure_gateway(model, arguments.requests, arguments.soak),
        {precision: cider(model, precision, arguments.dataset) for precision in precisions},
    )


def cider(model: str, precision: str, dataset: Path) -> float:
    command = [sys.executable, "-m", "grouptalk_cli", "evaluate", dataset, "--model", model, "--json"]
    scores = subprocess.check_output(command, env=os.environ | {"GROUPTALK_PRECISION": precision})
    return json.loads(scores)["cider"]


def rows(measured: Measured, peer_ms: float | None, cores: int) -> Iterator[tuple[str, str]]:
    encoder, gateway = measured.encoder, measured.gateway
    idle = gateway.runs[1]
    request_ms, best_rate = idle.milliseconds(50), max(run.rate for run in gateway.runs.values())

    yield "Captions in an answer, on average", f"{fmean(len(answer.captions) for answer in idle.answers):.1f}"
    for clients in CLIENTS:
        run, who = gateway.runs[clients], "1 client" if clients == 1 else f"{clients} clients"
        yield f"{who}: median, 99th percentile", f"{run.milliseconds(50):.0f}, {run.milliseconds(99):.0f} ms"
        yield f"{who}: photos a second", f"{run.rate:.1f}"
    for stage in STAGES:
        yield f"Stage: {stage}", f"{idle.stage_ms(stage):.1f} ms"
    yield "Stage: HTTP and the rest", f"{idle.ms_outside(*STAGES):.1f} ms"
    if peer_ms:
        yield "Sooner than SmolVLM-256M's one caption", f"{peer_ms / request_ms:.1f} times"
    yield "Encoder alone, fp32, stock ONNX Runtime", f"{encoder.stock_ms:.1f} ms"
    yield "A whole request over that pass", f"{request_ms / encoder.stock_ms:.2f}"
    yield "Encoder alone, tuned", f"{encoder.tuned_ms:.1f} ms"
    yield "Encoder alone, tuned: photos a second, one at a time", f"{encoder.rate_one_at_a_time:.1f}"
    yield "Encoder alone, tuned: photos a second, side by side", f"{encoder.rate_side_by_side:.1f}"
    yield "Throughput at 64 clients over the better of those", f"{gateway.runs[64].rate / encoder.rate:.0%}"
    if measured.cider:
        yield "CIDEr: fp32, tuned", "{fp32:.1f}, {auto:.1f}".format(**measured.cider)
    yield "A 12-megapixel JPEG adds", f"{gateway.phone_photo_adds_ms:.1f} ms"
    yield "That over Pillow's reduced-size decode", f"{gateway.phone_photo_adds_ms / gateway.pillow_ms:.2f}"
    yield "Warm start until ready", f"{gateway.start_seconds:.1f} s"
    yield "Peak memory", f"{gateway.peak_megabytes:.0f} MB"
    if memory := gateway.soak_megabytes:
        readings = memory[0], memory[len(memory) // 2], memory[-1]
        yield "Memory early in the soak, halfway, at its end", "{:.0f}, {:.0f}, {:.0f} MB".format(*readings)
    yield "Cores for a million photos a day", f"{1e6 / SECONDS_A_DAY / best_rate * cores:.1f}"


def describe_cpu() -> str:
    text = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", text)
    return f"{name[1] if name else platform.machine()}, {'with' if 'vnni' in text else 'without'} VNNI"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--requests", type=int, default=150, help="from one client; twice that from many")
    parser.add_argument("--soak", type=int, default=0, help="further requests over which to watch memory")
    parser.add_argument("--peer-photos", type=int, default=12, help="0 leaves SmolVLM out")
    parser.add_argument("--dataset", type=Path, help="also score fp32 and the default precision on this")
    arguments = parser.parse_args()
    cores = Runtime(Settings()).threads

    results = [measure(model, arguments) for model in arguments.models]
    print(f"{describe_cpu()}. Cores: {cores}." + f" Soak: {arguments.soak} requests." * bool(arguments.soak))
    peer_ms = None
    if arguments.peer_photos:
        from benchmarks.speed.peer import measure_peer  # last, so that torch's threads disturb nothing

        peer = measure_peer(arguments.peer_photos, cores)
        peer_ms = peer.milliseconds
        print(f'SmolVLM-256M ({peer.dtype}) takes {peer_ms:.0f} ms for one caption, such as "{peer.example}"')

    print("\n| |", " | ".join(f"`{model}`" for model in arguments.models), "|")
    print("| --- |" + " ---: |" * len(results))
    for cells in zip(*(rows(result, peer_ms, cores) for result in results), strict=True):
        print("|", cells[0][0], "|", " | ".join(value for _, value in cells), "|")


if __name__ == "__main__":
    main()
