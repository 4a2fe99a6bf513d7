"""The table of all sources that oag can read, by the name that `--source` takes."""

from oag.etl.sources.aminer.source import AMINER
from oag.etl.sources.arxiv import ARXIV
from oag.etl.sources.crossref import CROSSREF
from oag.etl.sources.dblp.source import DBLP
from oag.etl.sources.lists.source import CSV
from oag.etl.sources.mag.source import MAG
from oag.etl.sources.openalex.source import OPENALEX
from oag.etl.sources.pubmed.source import PUBMED
from oag.etl.sources.ror import ROR

SOURCES = {
    "mag": MAG,
    "aminer": AMINER,
    "dblp": DBLP,
    "openalex": OPENALEX,
    "crossref": CROSSREF,
    "pubmed": PUBMED,
    "arxiv": ARXIV,
    "csv": CSV,
    "ror": ROR,
}
"""A source's position here is part of the keys of its records, so add new sources at the end."""
