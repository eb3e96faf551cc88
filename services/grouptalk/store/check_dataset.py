"""A child process that reads a dataset, so that a large one costs the gateway neither time nor memory."""

from pathlib import Path

from pydantic import BaseModel

from grouptalk.children import Send, serve_parent, storable
from grouptalk.errors import InvalidInput, LimitExceeded
from grouptalk.store.datasets import Check
from grouptalk.store.home import explained_disk_errors
from grouptalk.store.parts import assemble
from grouptalk.store.records import Findings, Reason

_MOST_SKIPPED_ENTRIES = 200


class Order(BaseModel):
    check: Check
    dataset: Path
    scratch: Path


def check_dataset(order: Order, send: Send) -> None:
    from grouptalk.datasets import read_dataset

    with explained_disk_errors():
        files = assemble(order.dataset, order.check.parts, order.scratch / "dataset")
    try:
        dataset = read_dataset(files, caption_column=order.check.caption_column)
        findings = Findings(
            layout=dataset.layout,
            images=len(dataset.examples),
            captions=dataset.caption_count,
            problems=list(dataset.problems),
            problem_count=dataset.problem_count,
        )
    except (InvalidInput, LimitExceeded) as error:
        findings = Findings(error=Reason(code=error.code, message=storable(error.message)))
    skipped = [problem for part in order.check.parts for problem in part.skipped]
    problems = [*skipped[:_MOST_SKIPPED_ENTRIES], *findings.problems]
    merged = {"problems": problems, "problem_count": len(skipped) + findings.problem_count}
    send(findings.model_copy(update=merged).model_dump())


if __name__ == "__main__":
    serve_parent(Order, check_dataset)
