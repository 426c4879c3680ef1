"""Everything that the server and the workers share, built from the settings."""

from sqlalchemy.exc import ArgumentError, OperationalError

from unifilar import InputError
from unifilar_store.analyses import Analyses
from unifilar_store.annotations import Annotations
from unifilar_store.database import Database
from unifilar_store.datasets import Datasets
from unifilar_store.experiments import Experiments
from unifilar_store.files import Files
from unifilar_store.leases import Leases
from unifilar_store.removal import Removal
from unifilar_store.runs import Runs
from unifilar_store.settings import Settings
from unifilar_store.workers import Workers


class Store:
    """Opening one migrates its database."""

    def __init__(self, settings: Settings) -> None:
        try:
            self.database = Database(settings.database)
            self.database.migrate()
        except (ArgumentError, OperationalError, ImportError) as error:
            cause = getattr(error, "orig", error)
            raise InputError(f"cannot open the database: {cause}") from None
        try:
            files = Files(settings.artifacts)
        except (ValueError, ImportError) as error:
            raise InputError(f"cannot open the artifact store: {error}") from None
        self.runs = Runs(self.database, files)
        self.experiments = Experiments(self.database)
        self.datasets = Datasets(self.database, files)
        self.analyses = Analyses(self.database)
        self.annotations = Annotations(self.database)
        self.removal = Removal(self.database, files)
        self.leases = Leases(self.database, files, settings.lease_seconds)
        self.workers = Workers(self.database, settings.lease_seconds)
