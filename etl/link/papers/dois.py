"""Recognise from its form that a DOI belongs to a preprint, to a dataset, or to one version of an article."""

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.columns import null_unless, regex_mask

PREPRINT = r"^(?:10\.(?:48550|2139|21203|20944|26434|36227|31219|31234)/|10\.(?:1101|64898)/[\d.]+$)"
"""The prefixes of preprint servers, such as arXiv and SSRN. bioRxiv shares its prefix with journals, whose suffixes
have letters."""
DATASET = r"^10\.(?:5061|7910|17632|1594|3886|15468)/"
"""The prefixes of Dryad, Harvard Dataverse, Mendeley Data, PANGAEA, ICPSR and GBIF."""
UNREGISTERED = r"^10\.5555/"
"""ACM gives these pseudo-DOIs to other publishers' papers. One paper may have two, or one and a real DOI."""
_VERSION = r"^(.+\d)[./_-]v\d{1,2}$|^(10\.(?:7554|12688|32388|35241|3310)/[a-z]+\.?[\w-]+)\.\d{1,2}$"
"""A version suffix: `/v2` at any publisher, or `.2` at eLife, the F1000 platforms and Qeios. At other publishers, `.2`
is the number of another article."""
_UPDATED_REVIEW = r"^(10\.1002/14651858\.\w+)(?:\.pub\d+)?$"
"""The DOI of a Cochrane review, to which each update adds `.pub2`, `.pub3` and so on."""


def strip_version(dois: pa.Array) -> pa.Array:
    """Remove the version suffix. The versions of an article are one paper, as those of an arXiv preprint are."""
    return pc.replace_substring_regex(dois, _VERSION, r"\1\2")


def review_series(dois: pa.Array) -> pa.Array:
    """Return the DOI of a Cochrane review's first edition, or null. Its updates are separate papers in one family."""
    return null_unless(regex_mask(dois, _UPDATED_REVIEW), pc.replace_substring_regex(dois, _UPDATED_REVIEW, r"\1"))
