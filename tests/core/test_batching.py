"""Pictures that wait together share the encoder's or the describers' work."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

from grouptalk.engine.batching import Batcher, Turns
from tests.support.server import wait_for


def run_while_busy(items, work, *, leaving=""):
    """Each item comes in a thread of its own while the only turn is taken. Capitals want other work."""
    turns, dropped, answers = Turns(1), {item: threading.Event() for item in items}, []
    batcher = Batcher(turns, 3)

    def is_waiting(item):
        batch = batcher._open.get(item.isupper(), [])
        return any(entry[0] == item for entry in batch) and (len(batch) > 1 or len(turns._waiting) > leaders)

    with ThreadPoolExecutor(len(items)) as pool, turns:
        for item in items:
            leaders = len(turns._waiting)
            answers.append(pool.submit(batcher.run, [item], work, dropped[item], item.isupper()))
            wait_for(lambda item=item: is_waiting(item), "the item to wait")
        for item in leaving:
            dropped[item].set()
    return [type(answer.exception()) if answer.exception() else answer.result()[0] for answer in answers]


def test_waiting_items_share_batches_in_order_and_those_whose_caller_left_are_skipped():
    batches = []

    def double(batch):
        batches.append("".join(batch))
        return [item * 2 for item in batch]

    outcomes = run_while_busy("abXcdYefg", double, leaving="ag")
    assert batches == ["bc", "XY", "def"]
    assert outcomes == [CancelledError, "bb", "XX", "cc", "dd", "YY", "ee", "ff", CancelledError]


def test_a_failed_batch_fails_each_of_its_items_and_no_other():
    assert run_while_busy("1x23", lambda batch: list(map(int, batch))) == [*[ValueError] * 3, 3]
