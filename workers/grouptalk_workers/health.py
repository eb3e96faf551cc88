"""A container's health check: exits with 0 while a worker on this host keeps its lease."""

import socket
import sys

from grouptalk.settings import Settings
from grouptalk_store import Store

if __name__ == "__main__" and not Store(Settings()).attempts.has_worker(f"{socket.gethostname()}-"):
    sys.exit("No worker on this host holds a lease.")
