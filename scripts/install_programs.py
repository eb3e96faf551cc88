# /// script
# requires-python = ">=3.11"
# dependencies = ["py-rattler==0.28.0"]
# ///
"""install_programs.py FOLDER PACKAGE...: adds conda-forge packages to a folder, without conda."""

import asyncio
import sys
from pathlib import Path

from rattler import PrefixRecord, VirtualPackage, install, solve


async def add(folder: Path, packages: list[str]) -> None:
    present = [PrefixRecord.from_path(path) for path in folder.glob("conda-meta/*.json")]
    wanted = [*packages, *(record.name.normalized for record in present)]
    records = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(records, folder)


if __name__ == "__main__":
    print(f"Installing {', '.join(sys.argv[2:])} into {sys.argv[1]}", file=sys.stderr)
    asyncio.run(add(Path(sys.argv[1]), sys.argv[2:]))
