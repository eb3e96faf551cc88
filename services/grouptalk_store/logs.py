"""The log: a line of JSON per event on standard error, or plain text when that is a terminal."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator

from grouptalk.settings import EnvironmentSettings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class LogSettings(EnvironmentSettings):
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"


class JsonFormatter(logging.Formatter):
    """Takes further keys from `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({key: value for key, value in line.items() if value is not None})


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S")
    handler.setFormatter(plain if sys.stderr.isatty() else JsonFormatter())
    # Other libraries stay at warnings: below that, some of them log addresses with their passwords.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in ("grouptalk", "grouptalk_store", "grouptalk_api", "grouptalk_workers", "uvicorn"):
        logging.getLogger(name).setLevel(level.upper())
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the caller gets its complaints
