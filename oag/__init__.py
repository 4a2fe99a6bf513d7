"""The Open Academic Graph. The names in `__all__` and the command line are public; all else is internal."""

from oag.api import connect, load_classifier, load_model, oagbert, read_papers

__all__ = ["connect", "load_classifier", "load_model", "oagbert", "read_papers"]
