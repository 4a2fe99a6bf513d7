"""Parse AMiner's tagged text, in which each paper is a block of lines: `#*` title, `#@` authors, `#index` id, etc."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import parse_or_reject
from oag.etl.normalize import dates, numeric
from oag.etl.normalize.cleaning import clean_name, clean_scalar, clean_text
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.common.entries import validate_paper
from oag.etl.sources.common.json_values import distinct

# A file uses either short or long tags. With short tags, `#confidential computing` is `#c` and a venue, not `#conf`.
SHORT_TAGS = re.compile(r"\s*#((?i:index|arnetid)|[*@otc%!]|[OTC](?=[\s\d]|$))(.*)")
LONG_TAGS = re.compile(r"\s*#((?i:index|arnetid|year|conf|citation)|[*@o%!])(.*)")
SHORT_FORMS = {"year": "t", "conf": "c"}
"""The short tag for each long tag that has one."""
_NAME_SUFFIX = re.compile(r"(?:[JS]r|I{2,3}|IV)\.?")


@dataclass
class Block:
    """The lines of one paper, with the number of the first line and the values of each tag."""

    line: int
    lines: list[str] = field(default_factory=list)
    tags: dict[str, list[str]] = field(default_factory=dict)


def parse_file(file: DumpFile) -> Iterator[Entry]:
    """Yield a parsed paper, or a reject, for each block of `#`-tagged lines in the file."""
    for block in _split_blocks(file):
        yield parse_or_reject(block.line, "\n".join(block.lines), partial(parse_paper, block.tags))


def last_boundary(text: bytes) -> int:
    """Return the offset at which the last paper starts, so that a file can be split there, or 0 if none is found.

    The paper must follow a blank line, and start with the same tag as the first paper.
    """
    opening = re.search(rb"#(?:\*|(?i:index))", text)
    match = opening and re.match(rb"(?s:.*)\n[ \t\r]*\n(?=" + re.escape(opening[0]) + b")", text)
    return match.end() if match else 0


def _split_blocks(file: DumpFile) -> Iterator[Block]:
    """Yield the lines of each paper. They end where a tag repeats, or at a blank line unless the file is double-spaced.

    Only `#%`, a reference, may repeat within a block. A line without a tag continues a title or an abstract. After any
    other tag, it is stored under `?`, which causes the block to be rejected.
    """
    tag_pattern = LONG_TAGS if re.search(r"^#year", file.head(), re.MULTILINE | re.IGNORECASE) else SHORT_TAGS
    block, last_tag, previous_number, is_single_spaced = None, "", 0, False
    for number, line in file.lines():
        if not line.strip():
            continue
        match = tag_pattern.match(line)
        tag = SHORT_FORMS.get(match[1].lower(), match[1].lower()) if match else None
        after_gap = number > previous_number + 1 and (is_single_spaced or not (block and block.tags))
        if block is None or after_gap or (tag != "%" and tag in block.tags):
            if block is not None:
                yield block
            block, last_tag, is_single_spaced = Block(number), "", False
        is_single_spaced |= bool(block.lines) and number == previous_number + 1
        previous_number = number
        block.lines.append(line)
        if match and tag:
            block.tags.setdefault(last_tag := tag, []).append(match[2])
        elif last_tag in ("*", "!"):
            block.tags[last_tag][-1] += f" {line}"
        elif last_tag:
            block.tags["?"] = [line]
    if block is not None:
        yield block


def parse_paper(tags: dict[str, list[str]]) -> Entry:
    """Convert one paper's values by tag, such as `*` (title) and `@` (authors), to the columns of a record."""
    if not tags:
        return {"outcome": "not_a_paper"}  # The oldest releases open with the number of papers.
    if "?" in tags:
        raise BadRecord("unknown_tag")
    first = {tag: lines[0] for tag, lines in tags.items()}
    venue = clean_text(first.get("c"))
    paper = {
        "source_id": clean_scalar(first.get("index")),
        "title": clean_text(first.get("*")),
        "abstract": clean_text(first.get("!")),
        "year": dates.parse_year(first.get("t")),
        "venue": venue and {"name": venue},
        "n_citations": numeric.parse_integer(first.get("citation")),
        "authors": _authors(clean_text(first.get("@")) or "", clean_text(first.get("o")) or ""),
        "references": distinct(map(clean_scalar, tags.get("%", ()))),
    }
    return validate_paper(paper)


def _authors(byline: str, organisations: str) -> list[Entry]:
    """Split the `#@` line into authors, and pair them by position with the organisations of the `#o` line."""
    names: list[str] = []
    for part in map(str.strip, byline.split(";" if ";" in byline or organisations else ",")):
        if names and _NAME_SUFFIX.fullmatch(part):
            names[-1] += f" {part}"
        else:
            names.append(part)
    authors = []
    for position, (raw_name, organisation) in enumerate(zip_longest(names, organisations.split(";")), 1):
        if name := clean_name(raw_name):
            org = clean_name(organisation)
            authors.append({"position": position, "name": name, "affiliations": org and [{"printed": org}]})
    return authors
