"""Checks generated datasets in each layout, at a quarter of the size and in full, for time and memory.

Each check runs in a process of its own. The exit status is 1 if a count is wrong, if the time for an
image more than doubles with the size, or if the memory passes 1 GiB.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from grouptalk.datasets import hold_out, read_dataset
from tests.support.dataset_files import picture

CAPTIONS_PER_IMAGE = 5
MOST_MEBIBYTES = 1024


def captions(image: int) -> list[str]:
    return [f"A brown dog number {image} runs along beach {n} at dawn." for n in range(CAPTIONS_PER_IMAGE)]


def caption_files(layout: str, count: int) -> Iterator[tuple[str, str]]:
    pairs = ((image, caption) for image in range(count) for caption in captions(image))
    if layout == "csv":
        yield "captions.csv", "image,caption\n" + "".join(f"{n}.jpg,{caption}\n" for n, caption in pairs)
    elif layout == "jsonl":
        records = ({"file_name": f"images/{n}.jpg", "text": caption} for n, caption in pairs)
        yield "metadata.jsonl", "\n".join(map(json.dumps, records))
    elif layout == "coco":
        images = [{"id": n, "file_name": f"{n}.jpg"} for n in range(count)]
        annotations = [{"image_id": n, "caption": caption} for n, caption in pairs]
        yield "captions.json", json.dumps({"images": images, "annotations": annotations})
    else:
        yield from ((f"images/{n}.txt", "\n".join(captions(n))) for n in range(count))


def write(folder: Path, layout: str, count: int) -> list[Path]:
    """Returns the caption files."""
    (folder / "images").mkdir(exist_ok=True)
    for number in range(count):
        if not (path := folder / f"images/{number}.jpg").exists():
            path.write_bytes(picture(path.name, size=64))
    written = []
    for name, text in caption_files(layout, count):
        written.append(folder / name)
        written[-1].write_text(text)
    return written


def check(folder: Path) -> tuple[tuple[int, int, int], float, float]:
    """The counts, the seconds and the peak in MiB of all that comes before training."""
    started = time.perf_counter()
    dataset = read_dataset(folder)
    hold_out(dataset, 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    counts = (len(dataset.examples), dataset.caption_count, dataset.problem_count)
    return counts, time.perf_counter() - started, peak


def main() -> None:
    layouts = ["csv", "jsonl", "coco", "sidecars"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--layouts", nargs="+", choices=layouts, default=layouts)
    arguments = parser.parse_args()
    first_pace: dict[str, float] = {}
    passed = True
    print("| Layout | Images | Captions | Seconds | Peak MiB |\n| --- | --- | --- | --- | --- |")
    # Writing happens in a child too: a process inherits the peak memory of the one that starts it.
    with (
        tempfile.TemporaryDirectory(prefix="grouptalk-big-") as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for count in (arguments.images // 4, arguments.images):
            for layout in arguments.layouts:
                written = pool.submit(write, Path(name), layout, count).result()
                counts, seconds, peak = pool.submit(check, Path(name)).result()
                print(
                    f"| {layout} | {counts[0]:,} | {counts[1]:,} | {seconds:.1f} | {peak:.0f} |", flush=True
                )
                is_linear = seconds / count <= 2 * first_pace.setdefault(layout, seconds / count)
                passed &= (
                    counts == (count, count * CAPTIONS_PER_IMAGE, 0) and is_linear and peak <= MOST_MEBIBYTES
                )
                for path in written:
                    path.unlink()
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
