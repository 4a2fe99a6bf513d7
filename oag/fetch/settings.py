"""The settings of `oag fetch`, which are set as `fetch.NAME`."""

import re
from dataclasses import dataclass, fields

FETCHABLE = ("dblp", "ror", "openalex", "pubmed", "arxiv")
HOW_TO_OBTAIN = {
    "mag": "Microsoft no longer distributes MAG. Use a copy that you have, or MAG's half of OAG from open.aminer.cn",
    "aminer": "Download OAG from open.aminer.cn, or the citation network from aminer.org/citation",
    "crossref": "Download Crossref's yearly public data file, by BitTorrent or from its requester-pays bucket on S3",
}
"""The sources that have no stable, free address, with what to do instead."""
MAX_CONNECTIONS = 16


@dataclass(frozen=True)
class FetchSettings:
    """Which sources are downloaded, from where, and how many deliveries are kept."""

    sources: tuple[str, ...] = ()
    """The sources that the DAG `oag_build` fetches first, and that `oag fetch` fetches if it is given none."""
    openalex_filter: str = ""
    """Fetch only the works that match this filter, from OpenAlex's API. By default, the whole snapshot is fetched."""
    openalex_max_works: int = 1_000_000
    """A filter that matches more works is refused. The default takes about one day's budget of a free API key."""
    keep: int = 2
    """How many of a source's newest fetched deliveries are kept, besides those that the lake needs."""
    connections: int = 4
    """How many files are downloaded at once."""
    retries: int = 6
    """How often a failed request is repeated. The wait starts at two seconds, and doubles each time."""
    dblp_url: str = "https://dblp.org/xml"
    """The folder with `dblp.xml.gz` and its checksum."""
    ror_url: str = "https://zenodo.org/api/records"
    """Zenodo's API for records, through which ROR publishes its dump."""
    openalex_url: str = "https://openalex.s3.amazonaws.com/data/jsonl"
    """The folder with the `manifest.json` of OpenAlex's snapshot."""
    openalex_api_url: str = "https://api.openalex.org"
    """OpenAlex's API. The key in `OPENALEX_API_KEY` is sent to this host alone."""
    pubmed_url: str = "https://ftp.ncbi.nlm.nih.gov/pubmed"
    """The folder with PubMed's `baseline` and `updatefiles`."""
    arxiv_url: str = "https://oaipmh.arxiv.org/oai"
    """arXiv's OAI-PMH service."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "sources", tuple(dict.fromkeys(name.lower() for name in self.sources if name)))
        object.__setattr__(self, "openalex_filter", self.openalex_filter.strip())
        for source in self.sources:
            if source not in FETCHABLE:
                raise ValueError(explain_unfetchable(source))
        if self.openalex_filter and ":" not in self.openalex_filter:
            raise ValueError("openalex_filter must have the form KEY:VALUE, such as institutions.id:I27837315")
        if min(self.keep, self.openalex_max_works) < 1 or self.retries < 0:
            raise ValueError("keep and openalex_max_works must be at least 1, and retries at least 0")
        if not 1 <= self.connections <= MAX_CONNECTIONS:
            raise ValueError(f"connections must be from 1 to {MAX_CONNECTIONS}")
        for name in (field.name for field in fields(self) if field.name.endswith("_url")):
            # Addresses appear in messages, so they must not contain a password or a key.
            if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]{2,}\])(:\d+)?(/[^\s?#]*)?", getattr(self, name)):
                raise ValueError(f"{name} must be an http:// or https:// address, without a password or a query")
            object.__setattr__(self, name, getattr(self, name).rstrip("/"))


def explain_unfetchable(source: str) -> str:
    """Return the message for a source that is not in `FETCHABLE`, which says how to obtain it if it exists."""
    if source in HOW_TO_OBTAIN:
        return f"{source} cannot be fetched. {HOW_TO_OBTAIN[source]}. Then copy it into the landing folder"
    return f"{source!r} is not a source that can be fetched: choose from {', '.join(FETCHABLE)}"
