from pathlib import Path

from pydantic import Field, PositiveInt

from grouptalk.settings import EnvironmentSettings


class RetrainingSettings(EnvironmentSettings):
    import_dir: Path | None = None
    """Folders below it can become datasets without an upload."""
    job_lease_seconds: float = Field(30, ge=1)
    """How long a worker may stay silent before its job goes to another."""
    job_max_crashes: PositiveInt = 3
    """A job fails when it has lost its worker or its training process this many times."""
    max_queued_jobs: PositiveInt = 1000

    @property
    def heartbeat_seconds(self) -> float:
        """How often leases are renewed and lost work is looked for."""
        return min(2.0, self.job_lease_seconds / 6)
