"""Find one author's part of an affiliation string that covers a whole author list.

Some journals give every author the same string, and tag each institution with its authors' initials:
"Tulane University (N.R., P.S.), New Orleans; and Baylor (G.U.), Houston". The text in brackets is a *tag*.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.normalize.folding import fold

_INITIALS = r"(?:[A-Z][a-z]?\.-?(?: (?!and ))?){2,}"
_TAG = re.compile(
    r"\((?!U\.K\.\)|U\.S\.(?:A\.)?\))"
    rf"((?:{_INITIALS}|[A-Z]{{2,4}}(?=, [A-Z]{{2,4}}[,)])|(?<=, )[A-Z]{{2,4}}|,? (?:and )?)++|Drs? [^()]+)\)"
)
"""A tag gives authors by their initials, or as "Drs Rellwick and Stavdahl". "(U.K.)" and "(U.S.A.)" are not tags.

The repetition is possessive. Otherwise a long list that ends in other text, such as "et al", takes exponential time.
"""
_MAY_HAVE_TAGS = r"\((?:[A-Z][a-z]?\.|[A-Z]{2,4},|Drs? ).*;.*\("
"""A quick filter for strings with a tag, then a semicolon, then another bracket."""


def author_parts(affiliations: pa.ChunkedArray, authors: pa.ChunkedArray) -> pa.Array:
    """Keep the parts of each affiliation that apply to its author. Return null where no part has the author's tag."""
    has_tags = pc.fill_null(pc.match_substring_regex(affiliations, _MAY_HAVE_TAGS), False).combine_chunks()
    parts = map(author_part, affiliations.filter(has_tags).to_pylist(), authors.filter(has_tags).to_pylist())
    return pc.replace_with_mask(pa.nulls(len(affiliations), pa.string()), has_tags, pa.array(parts, pa.string()))


def author_part(affiliation: str, author: str) -> str | None:
    """Remove the parts that are tagged for other authors only. Return None if no part is tagged for this author."""
    parts = [(part, _TAG.findall(part)) for part in affiliation.split(";")]
    if not any(_names_author(tags, author) for _, tags in parts):
        return None
    return ";".join(_TAG.sub("", part) for part, tags in parts if not tags or _names_author(tags, author))


def _names_author(tags: list[str], author: str) -> bool:
    """Whether any of the tags lists the author, whose name may be written "Ada Tamm" or "Tamm, Ada"."""
    surname, comma, forenames = author.partition(",")
    words = fold(f"{forenames} {surname}" if comma else author).split()
    return bool(words) and any(_has_name(tag, words) for tag in tags)


def _has_name(tag: str, name: list[str]) -> bool:
    """Whether the tag lists the name's initials or, after "Dr", its surname. Either may lack the middle initials."""
    if tag.startswith("Dr"):
        return name[-1] in fold(tag).split()
    wanted = [word[0].upper() for word in name]
    listed = (re.findall("[A-Z]", person) for person in re.split(r",| and ", tag))
    same_ends = (initials for initials in listed if initials[:1] + initials[-1:] == [wanted[0], wanted[-1]])
    return any(initials == wanted or 2 in (len(initials), len(wanted)) for initials in same_ends)
