"""The sources that can be read."""

from etl.sources.aminer import AMINER
from etl.sources.dblp import DBLP
from etl.sources.mag import MAG

SOURCES = {"mag": MAG, "aminer": AMINER, "dblp": DBLP}
"""A source's place here is part of its records' keys: add new ones at the end."""
