"""Fuzzes the image, dataset and archive readers. Anything but a GroupTalkError is a fault.

    uv run --with atheris python -m tests.fuzz.fuzz_readers dataset -max_total_time=200

The first argument is `image`, `dataset` or `archive`; the rest go to libFuzzer. Crashes are saved
in the current folder, and passing one in place of the options runs it again.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

with atheris.instrument_imports(include=["grouptalk", "zipfile", "tarfile"]):
    import grouptalk.datasets  # noqa: F401

from tests.fuzz.targets import TARGETS


def main() -> None:
    target, seeds = TARGETS[sys.argv[1]]
    arguments = sys.argv[2:]
    with TemporaryDirectory(prefix="grouptalk-fuzz-") as corpus:
        if all(argument.startswith("-") for argument in arguments):
            for number, seed in enumerate(seeds()):
                Path(corpus, str(number)).write_bytes(seed)
            arguments = [corpus, "-timeout=20", "-max_len=8192", *arguments]
        atheris.Setup([sys.argv[0], *arguments], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
