from oag.etl.link.outputs import VENUE_CLUSTERS  # noqa: F401
