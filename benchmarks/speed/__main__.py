"""Measures the shipped models in one run. Run it on an idle Linux machine."""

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

from benchmarks.load import print_checks
from benchmarks.speed.encoder import EncoderTimes, measure_tuned, stock_ms
from benchmarks.speed.gateway import CLIENTS, STAGES, GatewayTimes, measure_gateway
from benchmarks.speed.interpreter import locked_share
from benchmarks.speed.photos import web_photos
from grouptalk.bundles import Bundle, shipped_path
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

MODELS = ("accurate", "general", "fast")
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Measured:
    encoder: EncoderTimes
    stock_ms: float
    gateway: GatewayTimes
    locked_share: float
    cider: dict[str, float]  # by precision; empty without a dataset


def measure(model: str, arguments: argparse.Namespace) -> Measured:
    encoder = Bundle.open(shipped_path(model)).manifest.encoder.name
    precisions = ("fp32", "auto") if arguments.dataset else ()
    gateway, few = (
        measure_gateway(model, arguments.requests, arguments.release),
        max(2, arguments.requests // 3),
    )
    print_checks(gateway.beside_release)
    return Measured(
        measure_tuned(encoder, few),
        stock_ms(encoder, few),
        gateway,
        locked_share(model, web_photos(few), diverse=True),
        {precision: cider(model, precision, arguments.dataset) for precision in precisions},
    )


def cider(model: str, precision: str, dataset: Path) -> float:
    command = [sys.executable, "-m", "grouptalk_cli", "evaluate", dataset, "--model", model, "--json"]
    scores = subprocess.check_output(command, env=os.environ | {"GROUPTALK_PRECISION": precision})
    return json.loads(scores)["cider"]


def rows(measured: Measured, cores: int) -> Iterator[tuple[str, str]]:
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
    yield "Encoder alone, fp32, stock ONNX Runtime", f"{measured.stock_ms:.1f} ms"
    yield "A whole request over that pass", f"{request_ms / measured.stock_ms:.2f}"
    yield "Encoder alone, tuned", f"{encoder.milliseconds:.1f} ms"
    yield "Encoder alone, tuned: photos a second, one at a time", f"{encoder.rate_one_at_a_time:.1f}"
    yield "Encoder alone, tuned: photos a second, side by side", f"{encoder.rate_side_by_side:.1f}"
    yield "Throughput at 64 clients over the better of those", f"{gateway.runs[64].rate / encoder.rate:.0%}"
    if measured.cider:
        yield "CIDEr: fp32, tuned", "{fp32:.1f}, {auto:.1f}".format(**measured.cider)
    yield "A 12-megapixel JPEG adds", f"{gateway.phone_photo_adds_ms:.1f} ms"
    yield "That over Pillow's reduced-size decode", f"{gateway.phone_photo_adds_ms / gateway.pillow_ms:.2f}"
    yield "Warm start until ready", f"{gateway.start_seconds:.1f} s"
    yield "Peak memory", f"{gateway.peak_megabytes:.0f} MB"
    yield "CPU time that holds the interpreter's lock, at most", f"{measured.locked_share:.0%}"
    yield "Cores for a million photos a day", f"{1e6 / SECONDS_A_DAY / best_rate * cores:.1f}"


def describe_cpu() -> str:
    text = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", text)
    return f"{name[1] if name else platform.machine()}, {'with' if 'vnni' in text else 'without'} VNNI"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    slow = parser.add_argument_group("accurate").add_argument
    slow("--pictures", type=Path, help="a folder of photos; by default four, whose captions repeat")
    slow("--photos", type=int, default=12, help="for SmolVLM-500M, the best caption and all five")
    slow("--soak", type=int, default=500, help="photos under load: half at capacity, half overloaded")
    slow("--tower-photos", type=int, default=6, help="for the bare tower, on each thread")
    slow("--start-seconds", type=float, default=30, help="of overload right after a start; 0 for none")
    quick = parser.add_argument_group("general and fast").add_argument
    quick("--requests", type=int, default=150, help="from one client; twice that from many")
    quick("--release", type=Path, help="a checkout of the release to compare with")
    quick("--dataset", type=Path, help="also score fp32 and the default precision on this")
    arguments = parser.parse_args()
    cores = Runtime(Settings()).threads
    print(f"{describe_cpu()}. Cores: {cores}.\n", flush=True)

    if "accurate" in arguments.models:
        from benchmarks.speed.accurate import Counts, measure_accurate  # here, since it imports torch

        counts = Counts(arguments.photos, arguments.soak, arguments.tower_photos, arguments.start_seconds)
        measure_accurate(counts, arguments.pictures)
    if models := [model for model in arguments.models if model != "accurate"]:
        results = [measure(model, arguments) for model in models]
        print("\n| |", " | ".join(f"`{model}`" for model in models), "|")
        print("| --- |" + " ---: |" * len(results))
        for cells in zip(*(rows(result, cores) for result in results), strict=True):
            print("|", cells[0][0], "|", " | ".join(value for _, value in cells), "|")


if __name__ == "__main__":
    main()
