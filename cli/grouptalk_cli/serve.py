"""The long-running commands: `serve` and `worker`."""

import shlex
import signal
import sys
from contextlib import ExitStack
from typing import Annotated

from typer import Option


def serve(
    host: Annotated[str, Option(help="The address to listen on; 0.0.0.0 for every one.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    no_worker: Annotated[bool, Option("--no-worker", help="Start no training worker.")] = False,
    install_torch: Annotated[str | None, Option(hidden=True, help="The command, from scripts/serve.")] = None,
) -> None:
    """Run the API and the web page.

    A training worker runs beside them, unless GROUPTALK_BROKER_URL is set.
    """
    from grouptalk.settings import Settings
    from grouptalk_api.server import serve as run_server
    from grouptalk_workers.embedded import embedded_worker
    from grouptalk_workers.installer import torch_installer

    # Uvicorn raises SIGTERM again once it has drained, and the default handler would skip the clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = Settings()
    with ExitStack() as stack:
        install = stack.enter_context(torch_installer(shlex.split(install_torch))) if install_torch else None
        if not (no_worker or settings.broker_url):
            stack.enter_context(embedded_worker(settings))
        run_server(host, port, after_first_load=install)  # the model's download has the network to itself


def worker() -> None:
    """Run training jobs until stopped."""
    from grouptalk.settings import Settings
    from grouptalk_workers.worker import Worker

    Worker(Settings()).run()
