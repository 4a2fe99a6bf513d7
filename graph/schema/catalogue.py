"""The list of all the tables of a snapshot, and of what a snapshot of an earlier release lacks."""

from oag.graph.schema.metrics import METRIC_TABLES
from oag.graph.schema.tables import TABLES

SNAPSHOT_TABLES = TABLES | METRIC_TABLES
ADDED_TABLES = ("venue_names", "affiliation_names", "affiliation_parents")
"""The tables that a snapshot of release 8b17508 lacks. Readers see them as empty."""
ADDED_COLUMNS = {"venues": ("parent_id",), "affiliations": ("kind", "city")}
"""The columns that a snapshot of release 8b17508 lacks, which are the last of their table. Readers see them as null."""
