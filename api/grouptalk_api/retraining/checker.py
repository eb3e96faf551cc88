"""Checks uploaded datasets in the background. What waits is in the database, so a restart loses nothing."""

import threading
from contextlib import suppress

from grouptalk.errors import GroupTalkError, Unavailable
from grouptalk_store import Store, check_dataset
from grouptalk_store.children import Child, ChildCrashed
from grouptalk_store.datasets import Check
from grouptalk_store.records import Findings, Reason


class Checker:
    def __init__(self, store: Store, stopping: threading.Event) -> None:
        self._store = store
        self._stopping = stopping

    def run(self) -> None:
        while not self._stopping.is_set() and (check := self._store.datasets.claim_check()):
            self._store.datasets.end_check(check, self._examine(check))

    def _examine(self, check: Check) -> Findings | None:
        """None when the check was given up."""
        store = self._store
        try:
            with store.home.scratch() as scratch:
                order = check_dataset.Order(
                    check=check, dataset=store.home.dataset(check.dataset), scratch=scratch
                )
                with Child(check_dataset.__name__, order, store.settings) as child:
                    while (message := child.receive(store.retraining.heartbeat_seconds)) is None:
                        with suppress(Unavailable):
                            if self._stopping.is_set() or not store.datasets.renew_check(check):
                                return None
                    return Findings(**message)
        except ChildCrashed as crash:
            if self._stopping.is_set():
                return None
            cause = f"The check {crash}. See the server's log, then send any file again to repeat it."
            return Findings(error=Reason(code="check_failed", message=cause))
        except GroupTalkError as error:
            return Findings(error=Reason.of(error))
