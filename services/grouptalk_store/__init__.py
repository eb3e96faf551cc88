"""The store: a database and a data folder, which gateways and workers share.

The database is the truth. Files are written aside and moved into place by the transaction that names them.
"""

from grouptalk.settings import Settings
from grouptalk_store.attempts import Attempts
from grouptalk_store.database import Database
from grouptalk_store.datasets import Datasets
from grouptalk_store.home import Home
from grouptalk_store.jobs import Jobs
from grouptalk_store.models import Models
from grouptalk_store.settings import RetrainingSettings

__all__ = ["Store"]


class Store:
    """Thread-safe. Making one touches nothing; the first query connects and migrates."""

    def __init__(self, settings: Settings, retraining: RetrainingSettings | None = None) -> None:
        self.settings = settings
        self.retraining = retraining or RetrainingSettings()
        self.home = Home(settings.home)
        self.database = Database(settings.database_url, self.home.root)
        self.datasets = Datasets(self.database, self.home, self.retraining)
        self.models = Models(self.database, self.home, settings.default_model)
        self.jobs = Jobs(self.database, self.retraining, embedded=settings.broker_url is None)
        self.attempts = Attempts(self.database, self.models, self.retraining)
