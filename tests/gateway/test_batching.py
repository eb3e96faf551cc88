"""Photos that wait together share the encoder's or the describers' work."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from grouptalk_api.captioning.batching import Batcher


def submitted_while_busy(items, work, *, leaving=()):
    async def run():
        with ThreadPoolExecutor(1) as executor:
            batcher, free = Batcher(executor, 3), threading.Event()
            executor.submit(free.wait)
            tasks = [asyncio.create_task(batcher.submit(item, work)) for item in items]
            await asyncio.sleep(0)
            for index in leaving:
                tasks[index].cancel()
                await asyncio.wait([tasks[index]])
            free.set()
            outcomes = await asyncio.gather(*tasks, return_exceptions=True)
            return [*outcomes, await batcher.submit("z", work)]

    return asyncio.run(run())


def test_waiting_items_share_batches_and_those_whose_client_left_are_skipped():
    batches = []

    def shout(batch):
        batches.append("".join(batch))
        return [item.upper() for item in batch]

    outcomes = submitted_while_busy("abcdefg", shout, leaving=[1, 6])
    assert batches == ["ac", "def", "z"]
    assert [outcome for outcome in outcomes if isinstance(outcome, str)] == list("ACDEFZ")


def test_a_failed_batch_fails_each_of_its_items_and_no_other():
    outcomes = submitted_while_busy(
        "1x23", lambda batch: [int(item, 36 if item == "z" else 10) for item in batch]
    )
    assert [type(outcome) for outcome in outcomes[:3]] == [ValueError] * 3
    assert outcomes[3:] == [3, 35]
