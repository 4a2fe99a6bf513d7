"""The list of all the tables of a snapshot, and of what a snapshot of an earlier release lacks."""

from oag.graph.schema.changes import CHANGES
from oag.graph.schema.metrics import METRIC_TABLES
from oag.graph.schema.tables import TABLES

SNAPSHOT_TABLES = TABLES | METRIC_TABLES | {CHANGES.name: CHANGES}
ADDED_TABLES = (
    "venue_names", "affiliation_names", "affiliation_parents", "funders", "paper_funders", "funder_sources", "changes",
)  # fmt: skip
"""The tables that a snapshot of release 8b17508 lacks. Readers see them as empty."""
ADDED_COLUMNS = {
    "papers": (
        "pmcid", "retraction_date", "url", "is_open_access", "open_access_status", "open_access_url", "license",
    ),
    "venues": ("parent_id",),
    "affiliations": ("kind", "city"),
    "fields": ("topic_level",),
    "authorships": ("is_corresponding",),
    "paper_fields": ("is_primary",),
    "families": (
        "normalized_citations", "citation_percentile", "top_10_percent", "comparison_size", "comparison_field_id",
        "n_self_citations", "disruption",
    ),
    "author_measures": ("n_self_citations",),
}  # fmt: skip
"""The columns that a snapshot of release 8b17508 lacks, which are the last of their table. Readers see them as null."""
