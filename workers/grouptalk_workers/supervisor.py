"""One attempt at a job: start the training process, keep the lease, record how it ends."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from grouptalk.errors import GroupTalkError, Unavailable
from grouptalk.training import Progress
from grouptalk_store import Store
from grouptalk_store.attempts import Attempt, AttemptOver
from grouptalk_store.catalog import ModelCatalog
from grouptalk_store.children import Child, ChildCrashed
from grouptalk_store.home import explained_disk_errors, remove_tree
from grouptalk_store.records import Reason
from grouptalk_workers import training

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25


class Supervisor:
    def __init__(self, store: Store, attempt: Attempt, stopping: threading.Event) -> None:
        self._store = store
        self._attempts = store.attempts
        self._attempt = attempt
        self._stopping = stopping
        self._folder = store.home.jobs / attempt.job / f"attempt-{attempt.number}"
        self._unsaved: list[Progress] = []

    def run(self) -> None:
        job = self._attempt.job
        log.info("Job %s starts attempt %d.", job, self._attempt.number)
        try:
            self._run_and_record()
        except AttemptOver as over:
            log.info("%s", over.message)

    def _run_and_record(self) -> None:
        attempt = self._attempt
        try:
            if outcome := self._train():
                self._persist(self._renew)
                bundle = self._folder / training.BUNDLE
                self._persist(partial(self._attempts.succeed, attempt, bundle, *outcome))
                log.info("Job %s succeeded.", attempt.job)
                return
        except AttemptOver:
            raise
        except ChildCrashed as crash:
            if not self._stopping.is_set():
                log.warning("Job %s: its training process %s.", attempt.job, crash)
                self._persist(partial(self._attempts.crash, attempt, f"its training process {crash}"))
                return
        except GroupTalkError as error:
            if not _is_outage(error):
                reason = Reason.of(error)
                remove_tree(self._folder)  # first, as a full disk may have no room for the row either
                self._persist(partial(self._attempts.fail, attempt, reason))
                log.warning("Job %s failed: %s", attempt.job, reason.message)
                return
        self._persist(partial(self._attempts.hand_back, attempt))
        log.info("Job %s was handed back.", attempt.job)

    def _train(self) -> training.Outcome | None:
        """None when the worker is asked to stop."""
        attempt, store = self._attempt, self._store
        catalog = ModelCatalog(store.settings, store)
        base = catalog.resolve(attempt.base_model) if attempt.base_model else None
        live = catalog.live_version(attempt.name)
        with explained_disk_errors():
            _take_over_checkpoint(self._folder, attempt.number)
        parts = store.home.dataset(attempt.dataset)
        renewed = time.monotonic()
        with Child(store.settings, training.train, attempt, parts, base, live, self._folder) as child:
            while not self._stopping.is_set():
                message = child.receive(_POLL_SECONDS)
                if isinstance(message, training.Outcome):
                    return message
                if message:
                    self._unsaved.append(message)
                wait = _POLL_SECONDS if self._unsaved else store.retraining.heartbeat_seconds
                if time.monotonic() - renewed >= wait:
                    with suppress(Unavailable):  # training goes on while the database is away
                        self._renew()
                    renewed = time.monotonic()
        return None

    def _renew(self) -> None:
        self._attempts.renew(self._attempt, self._unsaved)
        self._unsaved.clear()

    def _persist(self, write: Callable[[], None]) -> None:
        """Hours of training are worth waiting for the database."""
        while True:
            try:
                return write()
            except Unavailable as error:
                if not _is_outage(error) or self._stopping.wait(self._store.retraining.heartbeat_seconds):
                    raise


def _take_over_checkpoint(folder: Path, number: int) -> None:
    """Moved, not shared: an earlier attempt that is only frozen would wake and write into it."""
    for earlier in range(number - 1, 0, -1):
        with suppress(FileNotFoundError):
            folder.with_name(f"attempt-{earlier}").rename(folder)
            return
    folder.mkdir(parents=True, exist_ok=True)


def _is_outage(error: Exception) -> bool:
    return isinstance(error, Unavailable) and error.code == "database_unavailable"
