"""The sources' own author profiles, which two strategies share. A *profile* is one author id of one source."""

from collections import Counter
from collections.abc import Iterable

from oag.etl.corrections.lines import Side
from oag.graph.lake.layout import Json
from oag.labelling.items import Quotes
from oag.labelling.papers import PaperReader, Wanted, by_year, own_entry
from oag.labelling.sampler import Sampler

REFERENCE_SOURCE = "dblp"
"""The source that OAG-Bench checks the others against, because its editors disambiguate people by hand."""
ENTRY = "{'paper_id': paper_id, 'author_id': author_id, 'family_id': family_id}"
"""SQL for one paper of a profile, from a row of `profile_papers`."""


def add_profile_papers(sampler: Sampler) -> None:
    """Add `profile_papers`, with a row for each mention that has its source's author id, as `profile`.

    The linker's `author_id` serves only to find the same entry in the author lists of one paper's records. A mention
    that was taken down is not in `mentions`, and so is left out.
    """
    sampler.add_records("[{'position': a.position, 'profile': a.source_id} FOR a IN authors] AS authors")
    sampler.step(
        "profile_papers",
        """
        SELECT source, profile, raw_name AS name, paper_id, author_id, family_id
        FROM (SELECT source, source_id, unnest(authors, recursive := true) FROM records)
        JOIN mentions USING (source, source_id, position) JOIN paper_sources USING (source, source_id)
        JOIN papers USING (paper_id) WHERE profile IS NOT NULL AND title IS NOT NULL""",
    )


def wanted_papers(profile: Json) -> list[Wanted]:
    """Return the papers to read for a profile, which has a `source` and a list of `ENTRY` as its `papers`."""
    return [Wanted(entry["paper_id"], profile["source"], entry["author_id"]) for entry in profile["papers"]]


def families_of(*profiles: Json) -> Iterable[int]:
    """Return the family ids of the profiles' papers."""
    return (entry["family_id"] for profile in profiles for entry in profile["papers"])


def quote_profile(profile: Json, reader: PaperReader, quotes: Quotes) -> Json:
    """Return a profile as an item stores it, under the name that most of its papers give."""
    quotes.add("author", sides=[Side(profile["source"], profile["profile"])])
    papers = [
        reader.quote(wanted, quotes) | {"family_id": entry["family_id"]}
        for wanted, entry in zip(wanted_papers(profile), profile["papers"], strict=True)
    ]
    [(name, _)] = Counter(own_entry(paper)["name"] for paper in papers).most_common(1)
    return {"source": profile["source"], "name": name, "n_papers": profile["n_papers"], "papers": by_year(papers)}


def profile_facts(profile: Json) -> dict[str, str]:
    """Return the facts about a profile that was stored by `quote_profile`."""
    total, n_shown = profile["n_papers"], len(profile["papers"])
    return {
        "Source": profile["source"],
        "Papers": f"{total:,}" + (f", of which {n_shown} are shown" * (n_shown < total)),
    }
