"""The process that `embedded_worker` starts."""

import logging
import os
import signal
import sys

from grouptalk.errors import GroupTalkError, MissingExtra
from grouptalk.settings import Settings
from grouptalk_store.children import when_parent_is_gone
from grouptalk_workers.embedded import LACKS_TORCH

signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback for a Ctrl-C while it starts
when_parent_is_gone(lambda: os.kill(os.getpid(), signal.SIGTERM))
try:
    from grouptalk_workers.worker import Worker  # slow, so only now that a stop is heard

    Worker(Settings()).run()
except GroupTalkError as error:
    logging.getLogger("grouptalk_workers").warning("Jobs will wait: %s", error.message)
    sys.exit(LACKS_TORCH if isinstance(error, MissingExtra) else 1)
