"""Series that were renamed, or that are cited under names which share no words. A dump often prints only one."""

import re

from oag.etl.link.venues.names import VenueName, read_venue

_GROUPS = (
    ("NeurIPS", "NIPS", "Neural Information Processing Systems", "Advances in Neural Information Processing Systems"),
    ("WWW", "TheWebConf", "The Web Conference"),
    ("KDD", "SIGKDD"),
    ("ACL", "ACL-HLT"),
    ("NAACL", "NAACL-HLT", "HLT-NAACL"),
    ("arXiv", "CoRR"),
)
_JOINT = re.compile(r"([A-Z]{3,})[/-][A-Z][A-Za-z]*[A-Z]")
_BY_WORDS = {read_venue(name).words: group for group in _GROUPS for name in group}


def known_names(printed: str) -> tuple[str, ...]:
    """All the well-known names of the series with this name, if it has several."""
    return _BY_WORDS.get(read_venue(printed).words, ())


def read_host(printed: str) -> VenueName:
    """The conference of a side track, under its first well-known name. `ACL-IJCNLP` is read as `ACL`."""
    if not known_names(printed) and (joint := _JOINT.fullmatch(printed)):
        printed = joint[1]
    return read_venue(next(iter(known_names(printed)), printed))
