"""The Celery app and the supervision of training jobs."""

from grouptalk.settings import Settings
from grouptalk_workers.embedded import embedded_worker

__all__ = ["embedded_worker", "run_worker"]


def run_worker(settings: Settings) -> None:
    """Run jobs until SIGINT or SIGTERM, then hand back the one in work. Call it from the main thread."""
    from grouptalk_workers.worker import Worker  # not above: `grouptalk serve` has no use for Celery yet

    Worker(settings).run()
