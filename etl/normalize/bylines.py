"""Build author lists (bylines), from names given in parts or from a list written as one string."""

import re
from collections.abc import Iterable
from itertools import chain

from oag.etl.normalize.byline_punctuation import repair_punctuation
from oag.etl.normalize.cleaning import clean_name, clean_scalar
from oag.etl.normalize.types import BadRecord, Entry

_NOT_A_NAME = re.compile(
    r"[,;]?\s*(?:\b(?:and )?et\.? ?al\b\.?|\band others\b|\bPh\.? ?D\b\.?|\.\.\.|…|\[[^][]*\])", re.IGNORECASE
)
"""`et al.`, `and others`, `PhD`, an ellipsis, or a note in square brackets."""
_AND = re.compile(r"(?:^|\s)(?:and|AND|und|&)\s")
_FOOTNOTE_MARKS = re.compile(r"[*†‡§#]")
_SUFFIX = re.compile(r"(?:Jr|Sr|JR|SR)\.?|II|III|IV|2nd|3rd")
_DEGREE = re.compile(r",? Ph\.? ?D\.?$")
_INITIALS = re.compile(r"[^\W\d_]{2,3}|(?:[^\W\d_]\b[.\s-]*){1,5}")
_LOWER_CASE_INITIALS = re.compile(r"(?<=,) ?(?:[^\W\d_]\b[. -]*){1,5}(?=,|&|and |$)")
_CJK_NAME = re.compile(r"[\u3040-\u9fff\uac00-\ud7af·]{2,}")
"""A name in Chinese, Japanese or Korean script."""
_ORGANISATION = re.compile(r"\b(?:Group|Team|Collaboration|Consortium|Committee|Institute|Cent(?:er|re)s?|Society)\b")


def number_authors(authors: Iterable[Entry]) -> list[Entry]:
    """Return the authors with a `position`, from 1. An author without a name is dropped, and leaves a gap."""
    return [{"position": position, **author} for position, author in enumerate(authors, 1) if author["name"]]


def join_name_parts(*parts: object) -> str | None:
    """Return one name from its parts. `Null` and `None` are kept beside another part, since they are real surnames."""
    cleaned = [part if part in ("Null", "None") else clean_scalar(part) for part in parts]
    return clean_name(_DEGREE.sub("", " ".join(map(str, filter(None, cleaned)))))


def parse_byline(byline: str, surname_first: bool = False) -> list[str]:
    """Return the names in an author list, with `Surname, Given` reordered to `Given Surname`.

    `surname_first` means that a lone `García Márquez, Gabriel José` is one person rather than two.
    """
    byline = repair_punctuation(byline)
    if not byline.islower():
        return split_byline(byline, surname_first)
    with_initials = _LOWER_CASE_INITIALS.sub(lambda match: match[0].upper(), byline)
    return [name.lower() for name in split_byline(with_initials, surname_first)]


def split_byline(byline: str, surname_first: bool) -> list[str]:
    """Return the names in an author list, without first repairing its punctuation as `parse_byline` does.

    The ids generated for the rows of a user's list depend on the result, so it must not change.
    """
    byline = byline.replace("；", ";").replace("，", ",").replace("、", ";")
    byline = _FOOTNOTE_MARKS.sub("", _NOT_A_NAME.sub("", byline))
    if re.search(r",\s*\n", byline) and all(" " in item.strip() for item in re.findall(r"[^,\s][^,\n]*", byline)):
        byline = byline.replace("\n", ", ")  # A comma-separated list of full names that wraps.
    if re.search(r"[;|]|\S\s*\n\s*\S", byline):
        parts = re.split(r"[;|]" if re.search(r"[;|]", byline) else r"\n", byline)
        raw_names = [_given_name_first(_comma_tokens(item)) for part in parts for item in _split_at_and(part)]
    else:
        groups = [_comma_tokens(part) for part in _split_at_and(byline)]
        is_bibtex = all(len(tokens) == 2 for tokens in groups) and (surname_first or len(groups) > 1)
        raw_names = list(map(_given_name_first, groups)) if is_bibtex else _group_tokens(list(chain(*groups)))
    return [name for name in map(clean_name, raw_names) if name]


def _split_at_and(text: str) -> list[str]:
    """Split at `and`, except inside an organisation's name such as `Centers for Disease Control and Prevention`."""
    parts = _AND.split(text)
    if len(parts) == 2 and _ORGANISATION.search(parts[0]) and "," not in text and len(parts[1].split()) == 1:
        return [text]
    return [part for part in parts if part.strip()]


def _comma_tokens(text: str) -> list[str]:
    """Split at commas. A suffix such as `Jr.` is attached to the token before it, after a tab."""
    parts = [part for raw_part in text.split(",") if (part := " ".join(raw_part.split()))]
    # Directly after a lone surname, these capitals are initials rather than a suffix: `Smith, JR`.
    if len(parts) == 2 and " " not in parts[0] and parts[1] in ("JR", "SR", "II", "IV"):
        return parts
    tokens: list[str] = []
    for token in parts:
        if tokens and _SUFFIX.fullmatch(token):
            tokens[-1] += f"\t{token}"
        else:
            tokens.append(token)
    return tokens


def _given_name_first(tokens: list[str]) -> str:
    """Join the comma-separated parts of one name, reordering `[surname, given name]` to put the given name first."""
    if len(tokens) != 2 or _ORGANISATION.search(tokens[0]):
        return ", ".join(tokens)
    (surname, _, suffix), (given, _, late_suffix) = (token.partition("\t") for token in tokens)
    if _CJK_NAME.fullmatch(surname + given):
        return surname + given
    return f"{given} {surname} {suffix} {late_suffix}"


def _group_tokens(tokens: list[str]) -> list[str]:
    """Group an author list's comma-separated parts into names, as in `Roe, J., Ann Lee, van Dam, Piet` (three)."""
    bare = [token.partition("\t")[0] for token in tokens]
    are_initials = [token.isupper() and bool(_INITIALS.fullmatch(token)) for token in bare]
    # A token may be a surname if it is one word, after any lower-case particles.
    are_surnames = [all(map(str.islower, text.split()[:-1])) and not (text.islower() and " " in text) for text in bare]
    if len(tokens) > 2 and all(are_surnames) and not any(are_initials) and not any(map(_CJK_NAME.fullmatch, bare)):
        if len(tokens) % 2 == 0:
            raise BadRecord("ambiguous_authors")  # `Tamm, Ada, Li, Bo` may be two people or four.
        return tokens
    people, index = [], 0
    is_single_person = len(tokens) == 2 and are_surnames[1]  # Such as `García Márquez, Gabriel`.
    while index < len(tokens):
        may_be_surname = index + 1 < len(tokens) and not _CJK_NAME.fullmatch(bare[index]) and "." not in bare[index]
        size = 2 if may_be_surname and (are_surnames[index] or are_initials[index + 1] or is_single_person) else 1
        people.append(_given_name_first(tokens[index : index + size]))
        index += size
    return people
