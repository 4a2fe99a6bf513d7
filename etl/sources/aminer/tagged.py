"""AMiner's tagged text: `#*` title, `#@` authors, `#index` id and so on, a block of lines to a paper."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import entry
from oag.etl.normalize import values
from oag.etl.normalize.values import BadRecord, plain, text
from oag.etl.sources.common.entries import Entry, checked

# `#confidential computing` is a venue under the tag `#c` unless the file spells its tags out.
SHORT_TAGS = re.compile(r"\s*#((?i:index|arnetid)|[*@otc%!]|[OTC](?=[\s\d]|$))(.*)")
LONG_TAGS = re.compile(r"\s*#((?i:index|arnetid|year|conf|citation)|[*@o%!])(.*)")
ALIASES = {"year": "t", "conf": "c"}
_SUFFIX = re.compile(r"(?:[JS]r|I{2,3}|IV)\.?")


@dataclass
class Block:
    line: int
    lines: list[str] = field(default_factory=list)
    tags: dict[str, list[str]] = field(default_factory=dict)


def parse(file: DumpFile) -> Iterator[Entry]:
    for block in _blocks(file):
        yield entry(block.line, "\n".join(block.lines), partial(paper, block.tags))


def last_cut(text: bytes) -> int:
    """Before the last block that follows a blank line and opens with the same tag as the first."""
    opening = re.search(rb"#(?:\*|(?i:index))", text)
    found = opening and re.match(rb"(?s:.*)\n[ \t\r]*\n(?=" + re.escape(opening[0]) + b")", text)
    return found.end() if found else 0


def _blocks(file: DumpFile) -> Iterator[Block]:
    """A block ends where a tag comes again, or at a blank line, unless a blank follows every line."""
    tagged = LONG_TAGS if re.search(r"^#year", file.head(), re.MULTILINE | re.IGNORECASE) else SHORT_TAGS
    block, last, previous, dense = None, "", 0, False
    for number, line in file.lines():
        if not line.strip():
            continue
        match = tagged.match(line)
        tag = ALIASES.get(match[1].lower(), match[1].lower()) if match else None
        parted = number > previous + 1 and (dense or not (block and block.tags))
        if block is None or parted or (tag != "%" and tag in block.tags):
            if block is not None:
                yield block
            block, last, dense = Block(number), "", False
        dense |= bool(block.lines) and number == previous + 1
        previous = number
        block.lines.append(line)
        if match and tag:
            block.tags.setdefault(last := tag, []).append(match[2])
        elif last in ("*", "!"):
            block.tags[last][-1] += f" {line}"
        elif last:
            block.tags["?"] = [line]
    if block is not None:
        yield block


def paper(tags: dict[str, list[str]]) -> Entry:
    if not tags:
        return {"outcome": "not_a_paper"}  # The oldest releases open with the number of papers.
    if "?" in tags:
        raise BadRecord("unknown_tag")
    one = {tag: found[0] for tag, found in tags.items()}
    venue = text(one.get("c"))
    return checked(
        {
            "source_id": plain(one.get("index")),
            "title": text(one.get("*")),
            "abstract": text(one.get("!")),
            "year": values.year(one.get("t")),
            "venue": venue and {"name": venue},
            "n_citations": values.integer(one.get("citation")),
            "authors": _authors(text(one.get("@")) or "", text(one.get("o")) or ""),
            "references": list(dict.fromkeys(filter(None, map(plain, tags.get("%", ()))))),
        }
    )


def _authors(byline: str, organisations: str) -> list[Entry]:
    names: list[str] = []
    for part in map(str.strip, byline.split(";" if ";" in byline or organisations else ",")):
        if names and _SUFFIX.fullmatch(part):
            names[-1] += f" {part}"
        else:
            names.append(part)
    authors = []
    for position, (written, organisation) in enumerate(zip_longest(names, organisations.split(";")), 1):
        if name := values.name(written):
            printed = values.name(organisation)
            authors.append({"position": position, "name": name, "affiliations": printed and [{"printed": printed}]})
    return authors
