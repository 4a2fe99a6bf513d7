"""The sources that can be read."""

from etl.sources.aminer import AMINER
from etl.sources.arxiv import ARXIV
from etl.sources.crossref import CROSSREF
from etl.sources.csv_list import CSV
from etl.sources.dblp import DBLP
from etl.sources.mag import MAG
from etl.sources.openalex import OPENALEX
from etl.sources.pubmed import PUBMED
from etl.sources.ror import ROR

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
"""A source's place here is part of its records' keys: add new ones at the end."""
