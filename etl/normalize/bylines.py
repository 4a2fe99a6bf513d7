"""Bylines, from names in parts or from a list as people write one."""

import re
from collections.abc import Iterable

from oag.etl.normalize import values
from oag.etl.normalize.byline_punctuation import repaired
from oag.etl.normalize.values import BadRecord, Entry

_OTHERS = re.compile(
    r"[,;]?\s*(?:\b(?:and )?et\.? ?al\b\.?|\band others\b|\bPh\.? ?D\b\.?|\.\.\.|…|\[[^][]*\])", re.IGNORECASE
)
_AND = re.compile(r"(?:^|\s)(?:and|AND|und|&)\s")
_MARKS = re.compile(r"[*†‡§#]")
_SUFFIX = re.compile(r"(?:Jr|Sr|JR|SR)\.?|II|III|IV|2nd|3rd")
_DEGREE = re.compile(r",? Ph\.? ?D\.?$")
_INITIALS = re.compile(r"[^\W\d_]{2,3}|(?:[^\W\d_]\b[.\s-]*){1,5}")
_LOWER_CASE_INITIALS = re.compile(r"(?<=,) ?(?:[^\W\d_]\b[. -]*){1,5}(?=,|&|and |$)")
_WHOLE_NAME = re.compile(r"[\u3040-\u9fff\uac00-\ud7af·]{2,}")
_ORGANISATION = re.compile(r"\b(?:Group|Team|Collaboration|Consortium|Committee|Institute|Cent(?:er|re)s?|Society)\b")


def numbered(authors: Iterable[Entry]) -> list[Entry]:
    """An author without a name leaves a gap."""
    return [{"position": position, **author} for position, author in enumerate(authors, 1) if author["name"]]


def joined(*parts: object) -> str | None:
    """One name from its parts. Null and None are surnames too, in a name that has another part."""
    given = [part if part in ("Null", "None") else values.plain(part) for part in parts]
    return values.name(_DEGREE.sub("", " ".join(map(str, filter(None, given)))))


def names(written: str, surname_first: bool = False) -> list[str]:
    """The names in a list, each with a comma turned to put the given name first.

    `surname_first` says that a lone `García Márquez, Gabriel José` is one person.
    """
    written = repaired(written)
    if not written.islower():
        return split(written, surname_first)
    with_initials = _LOWER_CASE_INITIALS.sub(lambda found: found[0].upper(), written)
    return [name.lower() for name in split(with_initials, surname_first)]


def split(written: str, surname_first: bool) -> list[str]:
    """The names in a list whose punctuation is taken as it stands. The ids made for a list's rows depend on this."""
    written = _MARKS.sub("", _OTHERS.sub("", written.replace("；", ";").replace("，", ",").replace("、", ";")))
    if re.search(r",\s*\n", written) and all(" " in one.strip() for one in re.findall(r"[^,\s][^,\n]*", written)):
        written = written.replace("\n", ", ")  # A list of whole names that was wrapped.
    if re.search(r"[;|]|\S\s*\n\s*\S", written):
        parts = re.split(r"[;|]" if re.search(r"[;|]", written) else r"\n", written)
        found = [_turned(_tokens(one)) for part in parts for one in _around_and(part)]
    else:
        parts = _around_and(written)
        groups = [_tokens(part) for part in parts]
        is_bibtex = all(len(tokens) == 2 for tokens in groups) and (surname_first or len(groups) > 1)
        found = list(map(_turned, groups)) if is_bibtex else _between_commas([one for some in groups for one in some])
    return [name for name in map(values.name, found) if name]


def _around_and(written: str) -> list[str]:
    """`Centers for Disease Control and Prevention` is one author."""
    parts = _AND.split(written)
    is_one = len(parts) == 2 and _ORGANISATION.search(parts[0]) and "," not in written and len(parts[1].split()) == 1
    return [written] if is_one else [part for part in parts if part.strip()]


def _tokens(written: str) -> list[str]:
    """What stands between commas. A suffix stays with the token before it, after a tab."""
    parts = [part for one in written.split(",") if (part := " ".join(one.split()))]
    if len(parts) == 2 and " " not in parts[0] and parts[1] in ("JR", "SR", "II", "IV"):  # Initials: `Smith, JR`.
        return parts
    tokens: list[str] = []
    for token in parts:
        if tokens and _SUFFIX.fullmatch(token):
            tokens[-1] += f"\t{token}"
        else:
            tokens.append(token)
    return tokens


def _turned(tokens: list[str]) -> str:
    if len(tokens) != 2 or _ORGANISATION.search(tokens[0]):
        return ", ".join(tokens)
    (surname, _, suffix), (given, _, late_suffix) = (token.partition("\t") for token in tokens)
    if _WHOLE_NAME.fullmatch(surname + given):
        return surname + given
    return f"{given} {surname} {suffix} {late_suffix}"


def _between_commas(tokens: list[str]) -> list[str]:
    """Commas part people, and also a surname from its given name: `Roe, J., Ann Lee, van Dam, Piet`."""
    bare = [token.partition("\t")[0] for token in tokens]
    are_initials = [token.isupper() and bool(_INITIALS.fullmatch(token)) for token in bare]
    are_surnames = [
        all(map(str.islower, token.split()[:-1])) and not (token.islower() and " " in token) for token in bare
    ]
    if len(tokens) > 2 and all(are_surnames) and not any(are_initials) and not any(map(_WHOLE_NAME.fullmatch, bare)):
        if len(tokens) % 2 == 0:
            raise BadRecord("ambiguous_authors")  # Four surnames, or two people.
        return tokens
    found, at = [], 0
    while at < len(tokens):
        is_half = at + 1 < len(tokens) and not _WHOLE_NAME.fullmatch(bare[at]) and "." not in bare[at]
        ends_list = at + 2 == len(tokens) == 2
        size = 2 if is_half and (are_surnames[at] or are_initials[at + 1] or (ends_list and are_surnames[1])) else 1
        found.append(_turned(tokens[at : at + size]))
        at += size
    return found
