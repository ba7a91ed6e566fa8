"""The name by which the pickles of release 0.1.0 ask to be opened."""

from rdr.storage import unpickle

__all__ = ["unpickle"]
