"""Find one author's part of an affiliation string that covers a whole author list.

Some journals give every author the same string, and mark each institution with its authors' initials:
"Tulane University (N.R., P.S.), New Orleans; and Baylor (G.U.), Houston". The text in brackets is a *mark*.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.normalize.folding import fold

_INITIALS = r"(?:[A-Z][a-z]?\.-? ?){2,5}"
_MARK = re.compile(
    r"\((?!U\.K\.\)|U\.S\.(?:A\.)?\))"
    rf"((?:{_INITIALS}|[A-Z]{{2,4}}(?=, [A-Z]{{2,4}}[,)])|(?<=, )[A-Z]{{2,4}}|,? (?:and )?)+|Drs? [^()]+)\)"
)
"""A mark gives authors by their initials, or as "Drs Rellwick and Stavdahl". "(U.K.)" and "(U.S.A.)" are not marks."""
_MAY_HAVE_MARKS = r"\((?:[A-Z][a-z]?\.|[A-Z]{2,4},|Drs? ).*;.*\("
"""A quick filter for strings with a mark, then a semicolon, then another bracket."""


def author_parts(affiliations: pa.ChunkedArray, authors: pa.ChunkedArray) -> pa.Array:
    """Apply `author_part` to each affiliation string and the name of its author."""
    is_marked = pc.fill_null(pc.match_substring_regex(affiliations, _MAY_HAVE_MARKS), False).combine_chunks()
    parts = map(author_part, affiliations.filter(is_marked).to_pylist(), authors.filter(is_marked).to_pylist())
    return pc.replace_with_mask(pa.nulls(len(affiliations), pa.string()), is_marked, pa.array(parts, pa.string()))


def author_part(affiliation: str, author: str) -> str | None:
    """Remove the parts that are marked for other authors only. Return None if no part is marked for this author."""
    parts = [(part, _MARK.findall(part)) for part in affiliation.split(";")]
    if not any(_names_author(marks, author) for _, marks in parts):
        return None
    return ";".join(_MARK.sub("", part) for part, marks in parts if not marks or _names_author(marks, author))


def _names_author(marks: list[str], author: str) -> bool:
    """Whether any of the marks lists the author, whose name may be written "Ada Tamm" or "Tamm, Ada"."""
    surname, comma, forenames = author.partition(",")
    words = fold(f"{forenames} {surname}" if comma else author).split()
    return bool(words) and any(_has_name(mark, words) for mark in marks)


def _has_name(mark: str, name: list[str]) -> bool:
    """Whether the mark lists the name's initials or, after "Dr", its surname. Either may lack the middle initials."""
    if mark.startswith("Dr"):
        return name[-1] in fold(mark).split()
    wanted = [word[0].upper() for word in name]
    listed = (re.findall("[A-Z]", person) for person in re.split(r",| and ", mark))
    same_ends = (initials for initials in listed if initials[:1] + initials[-1:] == [wanted[0], wanted[-1]])
    return any(initials == wanted or 2 in (len(initials), len(wanted)) for initials in same_ends)
