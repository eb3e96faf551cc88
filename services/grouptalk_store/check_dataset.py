"""A child process that reads a dataset, so that a large one costs the gateway neither time nor memory."""

from pathlib import Path

from pydantic import BaseModel

from grouptalk.datasets.problems import ProblemLog
from grouptalk.errors import InvalidDataset, InvalidInput, LimitExceeded
from grouptalk_store.children import Send, serve_parent
from grouptalk_store.datasets import Check
from grouptalk_store.home import explained_disk_errors
from grouptalk_store.parts import assemble
from grouptalk_store.records import Findings, Reason

_NOTHING_USABLE = Reason(
    code=InvalidDataset.code,
    message="No image has a usable caption. Mend what `problems` lists, with more files.",
)


class Order(BaseModel):
    check: Check
    dataset: Path
    scratch: Path


def check_dataset(order: Order, send: Send) -> None:
    from grouptalk.datasets import check_trainable, hold_out, read_dataset

    with explained_disk_errors():
        files = assemble(order.dataset, order.check.parts, order.scratch / "dataset")
    skipped = ProblemLog()
    for part in order.check.parts:
        skipped.extend(part.skipped, part.skipped_count)
    try:
        dataset = read_dataset(files, caption_column=order.check.caption_column, known_problems=skipped)
    except (InvalidInput, LimitExceeded) as error:
        findings = Findings(error=Reason.of(error), problems=skipped.listed, problem_count=skipped.count)
        return send(findings.model_dump())
    obstacle = None
    try:
        check_trainable(len(dataset.examples), from_scratch=False)
        hold_out(dataset)
    except InvalidDataset as error:
        obstacle = Reason.of(error)
    findings = Findings(
        layout=dataset.layout,
        images=len(dataset.examples),
        captions=dataset.caption_count,
        problems=dataset.problems,
        problem_count=dataset.problem_count,
        error=None if dataset.examples else _NOTHING_USABLE,
        cannot_train=obstacle,
    )
    return send(findings.model_dump())


if __name__ == "__main__":
    serve_parent(Order, check_dataset)
