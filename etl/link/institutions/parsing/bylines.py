"""One string for a whole byline: "Tulane University (N.R., P.S.), New Orleans; and Baylor (G.U.), Houston"."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.normalize.folding import fold

_INITIALS = r"(?:[A-Z][a-z]?\.-? ?){2,5}"
_MARK = re.compile(
    r"\((?!U\.K\.\)|U\.S\.(?:A\.)?\))"
    rf"((?:{_INITIALS}|[A-Z]{{2,4}}(?=, [A-Z]{{2,4}}[,)])|(?<=, )[A-Z]{{2,4}}|,? (?:and )?)+|Drs? [^()]+)\)"
)
"""Authors in brackets: by their initials, or as "Drs Rellwick and Stavdahl"."""
_MAY_HAVE_MARKS = r"\((?:[A-Z][a-z]?\.|[A-Z]{2,4},|Drs? ).*;.*\("


def own_parts(printed: pa.ChunkedArray, authors: pa.ChunkedArray) -> pa.Array:
    """`own_part` of each string and its author's name."""
    is_marked = pc.fill_null(pc.match_substring_regex(printed, _MAY_HAVE_MARKS), False).combine_chunks()
    found = map(own_part, printed.filter(is_marked).to_pylist(), authors.filter(is_marked).to_pylist())
    return pc.replace_with_mask(pa.nulls(len(printed), pa.string()), is_marked, pa.array(found, pa.string()))


def own_part(printed: str, author: str) -> str | None:
    """The string without the parts that are marked as other authors', or None if no part is marked as this one's."""
    parts = [(part, _MARK.findall(part)) for part in printed.split(";")]
    is_own = [any(_names(mark, author) for mark in marks) for _, marks in parts]
    if not any(is_own):
        return None
    return ";".join(_MARK.sub("", part) for (part, marks), own in zip(parts, is_own, strict=True) if own or not marks)


def _names(mark: str, author: str) -> bool:
    surname, comma, given = author.partition(",")
    words = fold(f"{given} {surname}" if comma else author).split()
    if not words:
        return False
    if mark.startswith("Dr"):
        return words[-1] in fold(mark).split()
    listed = (re.findall("[A-Z]", one) for one in re.split(r",| and ", mark))
    own = [word[0].upper() for word in words]
    # Either side may lack the middle initials, but they must not differ.
    return any(one == own or (one[:1] + one[-1:] == [own[0], own[-1]] and 2 in (len(one), len(own))) for one in listed)
