"""Recognise the columns of a table of references by their headings."""

from collections.abc import Sequence

from oag.etl.sources.lists.headings import find_columns, normalize_heading

TEXT_HEADINGS = ("reference", "rawreference", "unstructured", "citation", "references", "ref", "bibliography", "text")
"""The headings of a column that has each whole reference as free text."""
IDENTIFYING_COLUMNS = frozenset({"title", "text", "doi", "url", "pmid", "arxiv_id", "volume"})
"""A list needs at least one of these columns."""


def find_reference_columns(headings: Sequence[str]) -> dict[str, list[int]]:
    """Map each known column to its indexes among the headings. Free text is the column `text`."""
    # `issued` is the date in CSL JSON.
    columns = find_columns(["year" if heading == "issued" else heading for heading in headings])
    names = list(map(normalize_heading, headings))
    # Beside a title, a heading such as `references` may mean the papers that the row cites.
    accepted = TEXT_HEADINGS[:3] if "title" in columns else TEXT_HEADINGS
    if indexes := [names.index(heading) for heading in accepted if heading in names]:
        columns["text"] = indexes[:1]
    return columns
