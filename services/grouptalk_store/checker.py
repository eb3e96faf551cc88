"""Checks uploaded datasets in the background. What waits is in the database, so a restart loses nothing."""

import threading
from contextlib import suppress
from pathlib import Path

from grouptalk.datasets import check_has_names, check_trainable, hold_out, read_dataset
from grouptalk.datasets.problems import ProblemLog
from grouptalk.errors import GroupTalkError, InvalidDataset, InvalidInput, LimitExceeded, Unavailable
from grouptalk_store import Store
from grouptalk_store.children import Child, ChildCrashed, Send
from grouptalk_store.datasets import Check
from grouptalk_store.home import explained_disk_errors
from grouptalk_store.parts import assemble, holds_subjects
from grouptalk_store.records import Findings, Reason

_NOTHING_USABLE = Reason(
    code=InvalidDataset.code,
    message="No image has a usable caption. Mend what `problems` lists, with more files.",
)


def run_checks(store: Store, stopping: threading.Event) -> None:
    while not stopping.is_set() and (check := store.datasets.claim_check()):
        store.datasets.end_check(check, _examine(store, check, stopping))


def _examine(store: Store, check: Check, stopping: threading.Event) -> Findings | None:
    """None when the check was given up."""
    folder = store.home.dataset(check.dataset)
    try:
        with store.home.scratch() as scratch, Child(store.settings, _read, check, folder, scratch) as child:
            while not isinstance(findings := child.receive(store.retraining.heartbeat_seconds), Findings):
                with suppress(Unavailable):
                    if stopping.is_set() or not store.datasets.renew_check(check):
                        return None
            return findings
    except ChildCrashed as crash:
        cause = f"The check {crash}. See the server's log, then send any file again to repeat it."
        return None if stopping.is_set() else Findings(error=Reason(code="check_failed", message=cause))
    except GroupTalkError as error:
        return Findings(error=Reason.of(error))


def _read(_: Send, check: Check, folder: Path, scratch: Path) -> Findings:
    """In a child process, so that a large dataset costs the gateway neither time nor memory."""
    with explained_disk_errors():
        files = assemble(folder, check.parts, scratch / "dataset")
    skipped = ProblemLog()
    for part in check.parts:
        skipped.extend(part.skipped, part.skipped_count)
    subjects = holds_subjects(check.parts)
    try:
        dataset = read_dataset(
            files, caption_column=check.caption_column, subjects=subjects, known_problems=skipped
        )
    except (InvalidInput, LimitExceeded) as error:
        return Findings(error=Reason.of(error), problems=skipped.listed, problem_count=skipped.count)
    try:
        if subjects:
            check_has_names(dataset)
        else:
            check_trainable(len(dataset.examples), from_scratch=False)
            hold_out(dataset)
    except InvalidDataset as error:
        nothing_usable = Reason.of(error) if subjects else _NOTHING_USABLE
        return Findings.of(dataset, None if dataset.examples else nothing_usable, Reason.of(error))
    return Findings.of(dataset)
