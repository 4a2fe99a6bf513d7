"""What a DOI says beyond naming a record: that it is a preprint's, a dataset's, or one version of several."""

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.columns import matches, only

PREPRINT = r"^(?:10\.(?:48550|2139|21203|20944|26434|36227|31219|31234)/|10\.(?:1101|64898)/[\d.]+$)"
DATASET = r"^10\.(?:5061|7910|17632|1594|3886|15468)/"
"""Dryad, Harvard Dataverse, Mendeley Data, PANGAEA, ICPSR and GBIF."""
UNREGISTERED = r"^10\.5555/"
"""ACM numbers other publishers' papers so. Two such numbers, or one and a real DOI, may well name one paper."""
_VERSION = r"^(.+\d)[./_-]v\d{1,2}$|^(10\.(?:7554|12688|32388|35241|3310)/[a-z]+\.?[\w-]+)\.\d{1,2}$"
"""`/v2` anywhere, and a bare `.2` at eLife, the F1000 platforms and Qeios. Elsewhere that numbers another article."""
_UPDATED_REVIEW = r"^(10\.1002/14651858\.\w+)(?:\.pub\d+)?$"


def without_version(dois: pa.Array) -> pa.Array:
    """The versions of an article are one paper, as those of an arXiv preprint are."""
    return pc.replace_substring_regex(dois, _VERSION, r"\1\2")


def review_series(dois: pa.Array) -> pa.Array:
    """For a Cochrane review, the DOI of its first edition. Each update is a paper of its own, in one family."""
    return only(matches(dois, _UPDATED_REVIEW), pc.replace_substring_regex(dois, _UPDATED_REVIEW, r"\1"))
