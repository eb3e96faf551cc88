"""A worker: Celery delivers job ids in one thread, while the main one keeps house and listens for a stop."""

import logging
import os
import signal
import socket
import threading
import time
from contextlib import suppress

from celery.worker import state as celery_state

from grouptalk.data_folder import make_private
from grouptalk.errors import GroupTalkError, MissingExtra, Unavailable
from grouptalk.settings import Settings
from grouptalk_store import Store
from grouptalk_store.broker import TASK, Broker
from grouptalk_store.home import explained_disk_errors
from grouptalk_store.jobs import NEEDS_TORCH, has_torch
from grouptalk_store.logs import LogSettings, configure_logging
from grouptalk_store.rows import new_id
from grouptalk_store.upkeep import Upkeep
from grouptalk_workers.supervisor import Supervisor

log = logging.getLogger(__name__)

_SECONDS_TO_STOP = 20


class Worker:
    def __init__(self, settings: Settings) -> None:
        configure_logging(LogSettings().log_level)
        if not has_torch():
            raise MissingExtra(NEEDS_TORCH)
        self._id = f"{socket.gethostname()}-{new_id()}"
        self._store = Store(settings)
        self._upkeep = Upkeep(self._store)
        self._stopping = threading.Event()
        self._busy = threading.Lock()
        self._announce_at = 0.0
        self._broker = Broker(self._store)
        self._broker.app.set_current()
        self._broker.app.task(self._take, name=TASK, typing=False)

    def run(self) -> None:
        """Run jobs until SIGINT or SIGTERM, then hand back the one in work. Call it from the main thread."""
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: self._stop_soon())
        with explained_disk_errors():
            make_private(self._store.home.root)
            self._broker.prepare()
        # Threads, because the prefork pool's processes may have no children and break CUDA.
        controller = self._broker.app.WorkController(
            hostname=self._id,
            pool="threads",
            concurrency=1,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        consumer = threading.Thread(target=controller.start, name="celery", daemon=True)
        consumer.start()
        log.info("The worker is ready for jobs.")
        while consumer.is_alive() and not self._stopping.is_set():
            self._keep_house()
            self._stopping.wait(self._store.retraining.heartbeat_seconds)

        asked_to_stop = self._stopping.is_set()
        self._stop_soon()
        with self._busy, suppress(Unavailable):  # waits until the job in work is handed back
            self._store.attempts.withdraw_worker(self._id)
        if not asked_to_stop:
            raise GroupTalkError("The worker lost its broker. Check GROUPTALK_BROKER_URL and the log above.")

    def _stop_soon(self) -> None:
        def stop() -> None:
            self._stopping.set()
            time.sleep(_SECONDS_TO_STOP)
            os._exit(1)  # the database hangs; the lease will run out instead

        celery_state.should_stop = 0
        # In a thread, because a signal may arrive while the main one holds the event's lock.
        threading.Thread(target=stop, daemon=True).start()

    def _take(self, job_id: str) -> None:
        with self._busy:
            try:
                if not self._stopping.is_set() and (attempt := self._store.attempts.claim(job_id)):
                    Supervisor(self._store, attempt, self._stopping).run()
            except Unavailable as error:
                log.warning("Job %s has to wait: %s", job_id, error.message)

    def _keep_house(self) -> None:
        try:
            if time.monotonic() >= self._announce_at:
                self._store.attempts.announce_worker(self._id)
                self._announce_at = time.monotonic() + self._store.retraining.job_lease_seconds / 3
            self._upkeep.run()
            # Only an idle worker sends again, so that messages do not pile up behind a long job.
            if not self._busy.locked() and (job_id := self._store.attempts.next_unsent()):
                self._broker.send(job_id)
        except Unavailable as error:
            log.warning("%s", error.message)
