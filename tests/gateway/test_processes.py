"""A gateway on a large machine, which two processes stand in for."""

import re

import psutil
import pytest

from grouptalk.engine.pool import process_count
from grouptalk.limits import GIB
from tests.support.retraining import is_gone
from tests.support.server import running_server, wait_for
from tests.support.wire import metric


@pytest.mark.parametrize(
    ("cores", "gibibytes", "count"),
    [(2, 64, 1), (7, 64, 1), (8, 15.5, 2), (64, 256, 16), (64, 16, 3), (64, 4, 1), (64, 0, 1)],
)
def test_cores_and_memory_both_bound_the_processes(cores, gibibytes, count):
    assert process_count(cores, int(gibibytes * GIB)) == count


def test_further_processes_share_the_load_are_replaced_and_end_with_the_gateway(photos, photo, plain_answer):
    files = [("images", image) for image in [*photos, *photos, b"no picture"]]
    with running_server(default_model="fast", threads=2, processes=2) as server:

        def batch():
            return server.client.post("/caption/batch", files=files).raise_for_status().json()

        def ready(count):
            def found():
                pids = re.findall(r"also ready in process (\d+)", server.log())
                return len(pids) == count and pids

            return [psutil.Process(int(pid)) for pid in wait_for(found, "the processes")[-2:]]

        assert server.client.post("/caption", content=photo).json() == plain_answer
        assert psutil.Process(server.process.pid).children() == []
        alone, further = batch(), ready(2)
        before = [process.io_counters().read_chars for process in further]
        assert batch() == alone
        for process, read in zip(further, before, strict=True):
            assert process.io_counters().read_chars - read > min(map(len, photos))
        assert metric(server, "grouptalk_stage_seconds_count", stage="describe") == 3

        further[0].kill()
        assert batch() == batch() == alone
        further = ready(3)
        assert batch() == alone
        server.process.kill()
        wait_for(lambda: all(map(is_gone, further)), "the processes to end")
