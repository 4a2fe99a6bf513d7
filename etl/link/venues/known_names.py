"""Series that were renamed, or that are cited under names which share no words. A dump often prints only one."""

from etl.link.venues.names import read_venue

_GROUPS = (
    ("NeurIPS", "NIPS", "Neural Information Processing Systems", "Advances in Neural Information Processing Systems"),
    ("WWW", "TheWebConf", "The Web Conference"),
    ("KDD", "SIGKDD"),
    ("ACL", "ACL-HLT"),
    ("NAACL", "NAACL-HLT", "HLT-NAACL"),
    ("arXiv", "CoRR"),
)
_BY_WORDS = {read_venue(name).words: group for group in _GROUPS for name in group}


def known_names(printed: str) -> tuple[str, ...]:
    """All the well-known names of the series with this name, if it has several."""
    return _BY_WORDS.get(read_venue(printed).words, ())
