"""Lets a test catch a real training process in a stage, however brief the stage is.

With this folder on PYTHONPATH, the process waits after each report of progress for as long as the folder
TRAINING_GATE holds a file named after the stage. Meanwhile `STAGE.held` there holds its process id.
"""

import os
import sys
import time
from pathlib import Path


def _wait_at_gate(stage: str) -> None:
    gate = Path(os.environ["TRAINING_GATE"], stage)
    if gate.exists():
        gate.with_suffix(".new").write_text(str(os.getpid()))
        gate.with_suffix(".new").replace(gate.with_suffix(".held"))
    while gate.exists():
        time.sleep(0.05)


def _install() -> None:
    from multiprocessing.connection import Connection

    send = Connection.send

    def send_and_wait(channel, message):
        send(channel, message)
        if hasattr(message, "stage"):
            _wait_at_gate(message.stage)

    Connection.send = send_and_wait


if sys.orig_argv[-1] == "grouptalk_workers.training":
    _install()
