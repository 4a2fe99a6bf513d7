"""Split plain text, such as a bibliography copied from a paper, into references."""

import re
from collections.abc import Iterator

from oag.progress import info
from oag.query.match.references import LINK, YEAR, Reference, reference_from_cells

MAX_LINES = 8
"""The most lines that one reference usually takes."""
_HEADING = re.compile(
    r"\W*(?:\d{1,3}\W*)?(?:references?|bibliography|works cited|literature(?: cited)?|titles?|dois?)?\W*", re.IGNORECASE
)
"""A line that is only a heading, such as `References`, or only punctuation."""
_MARKER = re.compile(r"\s*(?:\[([^][]{1,24})\]\s*|\(?(\d{1,6})(?:[)\t]|\.(?!\d))\s*(?!\s)|[•*–-]\s+)")
"""The start of an entry: a label in brackets (group 1), a number (group 2), or a bullet."""
Entry = tuple[str, list[str]]
"""The label of a reference, and its lines."""


def parse_plain_text(text: str) -> Iterator[Reference]:
    """Yield a reference for each line, unless numbers or empty lines show that references take several lines."""
    lines = ["" if _HEADING.fullmatch(line) else line.strip() for line in text.splitlines()]
    entries = _split_at_markers(list(filter(None, lines))) or _split_paragraphs(lines)
    if n_wrapped := sum(len(entry_lines) > 1 for _, entry_lines in entries):
        info(f"  {n_wrapped:,} of the references run over several lines")
    for label, entry_lines in entries:
        # Join a word that was hyphenated at the end of a line, and a link that was broken after a slash.
        entry = re.sub(r"(?<=[a-z])-\n(?=[a-z])|(?<=/)\n", "", "\n".join(entry_lines))
        links = [] if LINK.sub("", entry).strip() else LINK.findall(entry)  # Bare links are one reference each.
        yield from (reference_from_cells({"id": label, "text": part}) for part in links or [entry])


def _split_paragraphs(lines: list[str]) -> list[Entry]:
    """Group unnumbered lines into references, each returned as ("", its lines).

    Each line is one reference. But if most paragraphs look like one reference, each such paragraph is kept together.
    """
    paragraphs = [text.split("\n") for text in re.split(r"\n{2,}", "\n".join(lines).strip()) if text]
    are_wrapped = 2 * sum(map(_is_one_reference, paragraphs)) > len(paragraphs) > 1
    groups = ([p] if are_wrapped and _is_one_reference(p) else [[line] for line in p] for p in paragraphs)
    return [("", entry_lines) for group in groups for entry_lines in group]


def _is_one_reference(lines: list[str]) -> bool:
    """Guess whether a paragraph is a single reference: it is short, with few DOIs, and one year not on every line."""
    years = [set(YEAR.findall(LINK.sub("", line))) for line in lines]
    has_one_year = len(set().union(*years)) == 1 and (len(lines) == 1 or not all(years))
    return has_one_year and len(lines) <= MAX_LINES and " ".join(lines).count("10.") <= 2


def _split_at_markers(lines: list[str]) -> list[Entry]:
    """Group lines into references that each start with a number, `[label]` or bullet. Return (label, lines) for each.

    Return nothing if too few lines start that way for this to be a list. Each line above the first is a reference too.
    """
    entries: list[Entry] = []
    last_number, n_marked = None, 0
    for line in lines:
        marker = _MARKER.match(line)
        if marker and (not marker[2] or _is_entry_number(marker[2], line[marker.end() :], last_number)):
            last_number, n_marked = int(marker[2]) if marker[2] else last_number, n_marked + 1
            entries.append((marker[1] or marker[2] or "", [line[marker.end() :]]))
        elif n_marked:
            entries[-1][1].append(line)
        else:
            entries.append(("", [line]))
    is_list = 2 * n_marked >= len(entries) and all(len(entry_lines) <= MAX_LINES * 3 for _, entry_lines in entries)
    return entries if is_list and n_marked * MAX_LINES >= len(lines) and n_marked >= min(2, len(entries)) else []


def _is_entry_number(digits: str, rest: str, last_number: int | None) -> bool:
    """Whether the digits that start a line number a new reference, and are not a year or page of the previous one."""
    in_sequence = not YEAR.fullmatch(digits) if last_number is None else 0 <= int(digits) - last_number < 20
    return (in_sequence or digits == "1") and (not rest[:1].isdigit() or int(digits) == (last_number or 0) + 1)
