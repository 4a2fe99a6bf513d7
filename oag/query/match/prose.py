"""A list of references as a paper prints it."""

import re
from collections.abc import Iterator

from oag.progress import note
from oag.query.match.references import LINK, YEAR, Reference, of_cells

MOST_LINES = 8
_HEADING = re.compile(
    r"\W*(?:\d{1,3}\W*)?(?:references?|bibliography|works cited|literature(?: cited)?|titles?|dois?)?\W*", re.IGNORECASE
)
_MARKER = re.compile(r"\s*(?:\[([^][]{1,24})\]\s*|\(?(\d{1,6})(?:[)\t]|\.(?!\d))\s*(?!\s)|[•*–-]\s+)")


def of_prose(text: str) -> Iterator[Reference]:
    """One on each line, unless numbers or empty lines show that they run on."""
    lines = ["" if _HEADING.fullmatch(line) else line.strip() for line in text.splitlines()]
    paragraphs = [one.split("\n") for one in re.split(r"\n{2,}", "\n".join(lines).strip()) if one]
    if not (entries := _numbered(list(filter(None, lines)))):
        run_on = 2 * sum(map(_is_one_reference, paragraphs)) > len(paragraphs) > 1
        groups = [[one] if run_on and _is_one_reference(one) else [[line] for line in one] for one in paragraphs]
        entries = [("", own) for group in groups for own in group]
    if longer := sum(len(own) > 1 for _, own in entries):
        note(f"  {longer:,} of the references run over several lines")
    for label, own in entries:
        joined = re.sub(r"(?<=[a-z])-\n(?=[a-z])|(?<=/)\n", "", "\n".join(own))
        only_links = [] if LINK.sub("", joined).strip() else LINK.findall(joined)
        yield from (of_cells({"id": label, "text": one}) for one in only_links or [joined])


def _is_one_reference(lines: list[str]) -> bool:
    years = [set(YEAR.findall(LINK.sub("", line))) for line in lines]
    has_one_year = len(set().union(*years)) == 1 and (len(lines) == 1 or not all(years))
    return has_one_year and len(lines) <= MOST_LINES and " ".join(lines).count("10.") <= 2


def _numbered(lines: list[str]) -> list[tuple[str, list[str]]]:
    """A line that begins with a year or a page is no new entry. Lines above the first are entries of their own."""
    entries: list[tuple[str, list[str]]] = []
    last, marked = None, 0
    for line in lines:
        marker = _MARKER.match(line)
        if (
            marker
            and marker[2]
            and (YEAR.fullmatch(marker[2]) if last is None else not 0 <= int(marker[2]) - last < 20)
        ):
            marker = marker if marker[2] == "1" else None
        if marker and marker[2] and line[marker.end() :][:1].isdigit() and int(marker[2]) != (last or 0) + 1:
            marker = None
        if marker:
            last, marked = int(marker[2]) if marker[2] else last, marked + 1
            entries.append((marker[1] or marker[2] or "", [line[marker.end() :]]))
        elif marked:
            entries[-1][1].append(line)
        else:
            entries.append(("", [line]))
    is_list = 2 * marked >= len(entries) and all(len(own) <= MOST_LINES * 3 for _, own in entries)
    return entries if is_list and marked * MOST_LINES >= len(lines) and marked >= min(2, len(entries)) else []
