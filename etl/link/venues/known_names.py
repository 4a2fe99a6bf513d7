"""A built-in list of series that were renamed, or that are cited under names with no words in common.

A dump often has only one of the names, so the data alone could not connect them.
"""

import re

from oag.etl.link.venues.parsing import VenueName, parse_venue

_GROUPS = (
    ("NeurIPS", "NIPS", "Neural Information Processing Systems", "Advances in Neural Information Processing Systems"),
    ("WWW", "TheWebConf", "The Web Conference"),
    ("KDD", "SIGKDD"),
    ("ACL", "ACL-HLT"),
    ("NAACL", "NAACL-HLT", "HLT-NAACL"),
    ("arXiv", "CoRR"),
)
_JOINT = re.compile(r"([A-Z]{3,})[/-][A-Z][A-Za-z]*[A-Z]")
_BY_WORDS = {parse_venue(name).words: group for group in _GROUPS for name in group}


def known_names(raw: str) -> tuple[str, ...]:
    """Return all the names of this series, or nothing if it is not in the list."""
    return _BY_WORDS.get(parse_venue(raw).words, ())


def parse_host(raw: str) -> VenueName:
    """Parse the host of a side track, under its first known name. A joint meeting, `ACL-IJCNLP`, counts as `ACL`."""
    if not known_names(raw) and (joint := _JOINT.fullmatch(raw)):
        raw = joint[1]
    return parse_venue(next(iter(known_names(raw)), raw))
