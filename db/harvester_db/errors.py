"""The errors of the database package."""


class DatabaseError(Exception):
    """The database could not be used. If a commit raised this, the commit may still have happened."""


class UnsuitableDatabase(DatabaseError):
    """Harvester cannot work with this database, however long it waits. The message gives the cure."""


class SchemaOutdated(DatabaseError):
    """The database must be upgraded before it is used."""


class DataRefused(DatabaseError):
    """The database is working, but will not take these values. The same transaction would fail again."""


class LeaseLost(Exception):
    """The shift's lease was taken from it, and nothing was written."""


class NoSuchJob(Exception):
    """The job or the run that was asked for does not exist."""
