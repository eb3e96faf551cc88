"""How gateways and workers use Celery. A message holds only a job's id, and may be lost or repeated."""

import logging
import os
import ssl

from celery import Celery
from filelock import FileLock
from sqlalchemy import URL

from grouptalk_store import Store

log = logging.getLogger(__name__)

TASK = "grouptalk.train"
QUEUE = "grouptalk"

# Without these, a send to a frozen Redis never returns.
_REDIS_OPTIONS = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}
# Left to itself, Celery accepts any certificate. Options in the address take the place of these.
_TLS_OPTIONS = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}


class Broker:
    def __init__(self, store: Store) -> None:
        self.app = Celery("grouptalk", set_as_current=False)
        self._store = store
        url = store.settings.broker_url
        self._file = None if url else store.home.root / "broker.db"
        self._prepared = url is not None
        url = url or URL.create("sqla+sqlite", database=str(self._file)).render_as_string()
        is_redis = url.lower().startswith(("redis", "sentinel"))
        # Celery lets these outrank its configuration, and they may be meant for another program on the host.
        for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
            os.environ.pop(f"CELERY_{name}", None)
        self.app.conf.update(
            broker_url=url,
            broker_transport_options=_REDIS_OPTIONS if is_redis else {},
            broker_use_ssl=_TLS_OPTIONS if "rediss://" in url.lower() else False,
            broker_connection_timeout=2,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            task_default_queue=QUEUE,
            # Acknowledged early, with no result: the job's row holds its state, and the reaper retries.
            task_acks_late=False,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_disable_prefetch=is_redis,
            worker_enable_remote_control=False,
        )

    def prepare(self) -> None:
        """The SQLite broker's tables must be made by one process at a time."""
        if not self._prepared:
            with FileLock(f"{self._file}.lock"), self.app.connection_for_write() as connection:
                connection.default_channel.queue_declare(QUEUE)
            self._prepared = True

    def send(self, job_id: str) -> None:
        """Never raises: the job's row is committed, and an idle worker sends again what did not arrive."""
        try:
            self.prepare()
            with self.app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                self.app.send_task(TASK, [job_id], connection=connection)
            self._store.attempts.mark_sent(job_id)
        except Exception as error:  # each transport has errors of its own
            log.warning("Job %s waits for the broker: %s", job_id, error)
