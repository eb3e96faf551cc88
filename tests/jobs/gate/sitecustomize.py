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
    from grouptalk_store import children

    serve_parent = children.serve_parent

    def serve_with_gate(order_type, work):
        def work_with_gate(order, send):
            def send_and_wait(message):
                send(message)
                if "progress" in message:
                    _wait_at_gate(message["progress"]["stage"])

            work(order, send_and_wait)

        serve_parent(order_type, work_with_gate)

    children.serve_parent = serve_with_gate


if sys.orig_argv[-1] == "grouptalk_workers.training":
    _install()
