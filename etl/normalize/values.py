"""The old names of the parsers of values, which have moved."""

from oag.etl.normalize.cleaning import are_clean_words as are_plain  # noqa: F401
from oag.etl.normalize.cleaning import clean_name as name  # noqa: F401
from oag.etl.normalize.cleaning import clean_scalar as plain  # noqa: F401
from oag.etl.normalize.cleaning import clean_text as text  # noqa: F401
from oag.etl.normalize.dates import parse_date as date  # noqa: F401
from oag.etl.normalize.dates import parse_year as year  # noqa: F401
from oag.etl.normalize.emails import without_emails  # noqa: F401
from oag.etl.normalize.identifiers import BARE_DOI  # noqa: F401
from oag.etl.normalize.identifiers import find_arxiv_id as arxiv_id  # noqa: F401
from oag.etl.normalize.identifiers import find_doi_in_prose as doi_in_prose  # noqa: F401
from oag.etl.normalize.identifiers import find_doi_in_urls as doi_among  # noqa: F401
from oag.etl.normalize.identifiers import parse_doi as doi  # noqa: F401
from oag.etl.normalize.identifiers import parse_issn as issn  # noqa: F401
from oag.etl.normalize.identifiers import parse_orcid as orcid  # noqa: F401
from oag.etl.normalize.numeric import parse_integer as integer  # noqa: F401
from oag.etl.normalize.numeric import parse_inverted_index as abstract_from  # noqa: F401
from oag.etl.normalize.numeric import parse_pages as pages  # noqa: F401
from oag.etl.normalize.numeric import parse_score as score  # noqa: F401
from oag.etl.normalize.types import BadRecord, Entry  # noqa: F401
