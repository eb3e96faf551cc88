"""What every gateway and worker does every few seconds. Any number of them may do it at once."""

import logging
import time

from grouptalk_store import Store
from grouptalk_store.home import remove_tree

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._last_round = 0.0

    def run(self) -> None:
        store = self._store
        store.home.remove_abandoned_scratch()  # first, as on a full disk the database may fail
        store.database.refill_reserve()
        folders = list(store.home.jobs.glob("*"))  # listed first: a job's row is older than its folder
        active = store.attempts.active_jobs()
        for folder in folders:
            if folder.name not in active:
                remove_tree(folder)
        # After a pause, such as a laptop's sleep or the database's absence, every lease looks dead.
        # Living workers get one round to renew theirs.
        if active and time.time() - self._last_round < store.retraining.job_lease_seconds:
            for job in store.attempts.reap():
                log.warning("Job %s lost its worker.", job)
        self._last_round = time.time()
