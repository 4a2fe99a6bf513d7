"""The text layer of a paper's PDF, in reading order, without its byline, running heads, headings and references."""

import re
from collections import Counter
from contextlib import closing
from itertools import pairwise

import pypdfium2

from oag.etl.fulltext.documents import Document, arxiv_id
from oag.etl.normalize import values
from oag.etl.normalize.values import BadRecord

MOST_PAGES = 1_000
TITLE_LINES, LINES_A_TITLE = 12, 4
"""The title is among the first lines, and runs over no more than a few."""
EDGE_LINES = 3
_BROKEN_WORD = re.compile(r"[\x02\ufffe]\s*|(?<=[a-z])-\r?\n(?=[a-z])")
_NUMBER = r"(?:\d{1,2}(?:\.\d{1,2})*\.?|[IVX]+\.)"
_END = re.compile(rf"(?:{_NUMBER} )?(?:references|bibliography|literature cited|acknowledge?ments?)", re.IGNORECASE)
_HEADING = re.compile(
    rf"{_NUMBER} [A-Z][^.,]{{2,50}}|(?i:abstract|introduction|methods|results|discussion|conclusions?)"
)
_OPENING = re.compile(
    rf"(?i:a ?b ?s ?t ?r ?a ?c ?t|summary|(?:{_NUMBER} )?introduction)(?:$|\s*[.:—–-])|A(?i:bstract) "
)
_BETWEEN_NAMES = re.compile(r"\band\b|[^\w\s.'’-]|\d")
_PARTICLES = frozenset("al bin da de del della den der di dos du el la le ten ter van von zu".split())
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def is_pdf(content: bytes) -> bool:
    return b"%PDF-" in content[:1024]


def read_pdf(content: bytes) -> list[Document]:
    pages = _pages(content)
    if not any(pages):
        raise BadRecord("no_text_layer")
    first = next(filter(None, pages))
    starts = range(min(TITLE_LINES, len(first)))
    titles = [" ".join(first[start : start + count]) for start in starts for count in range(1, LINES_A_TITLE + 1)]
    identifiers = [f"doi:{doi}" for word in " ".join(first).split() if (doi := values.doi_in_prose(word))]
    identifiers += [f"arxiv:{found}" for line in first if (found := arxiv_id(line))]
    front, rest = _front_matter(first)
    paragraphs = _paragraphs(_body(pages, [rest if page is first else page for page in pages]))
    return [Document(paragraphs, None, _names(front), identifiers, titles)]


def _front_matter(page: list[str]) -> tuple[list[str], list[str]]:
    """The first page's title, byline and addresses, and its other lines.

    They end at the abstract. Where no heading marks that, they are the first lines that are mostly capitalised.
    """
    if start := next((at for at, line in enumerate(page) if _OPENING.match(line)), None):
        return page[:start], page[start:]
    front = [line for line in page[: TITLE_LINES + LINES_A_TITLE] if _is_capitalised(line)]
    return front, [line for line in page if line not in front or _HEADING.fullmatch(line)]


def _is_capitalised(line: str) -> bool:
    words = [word for word in line.split() if word not in _PARTICLES and word != "and"]
    return 2 * sum(word[0].islower() for word in words) < len(words)


def _names(front: list[str]) -> list[str]:
    """Each two adjacent words of what may be a name, since only spaces part the names in some bylines."""
    parts = (part.split() for line in front for part in _BETWEEN_NAMES.split(line))
    names = (words for words in parts if all(word[0].isupper() or word in _PARTICLES for word in words))
    return [" ".join(pair) for words in names for pair in pairwise(words) if pair[1] not in _PARTICLES]


def _pages(content: bytes) -> list[list[str]]:
    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            if len(document) > MOST_PAGES:
                raise BadRecord("too_many_pages")
            texts = [page.get_textpage().get_text_range() for page in document]
    except pypdfium2.PdfiumError:
        raise BadRecord("bad_pdf") from None
    whole = (_BROKEN_WORD.sub("", text).translate(_LIGATURES) for text in texts)
    return [[line.strip() for line in text.splitlines() if line.strip()] for text in whole]


def _body(pages: list[list[str]], kept: list[list[str]]) -> list[str]:
    """The lines of `kept`. One that is at the edge of several `pages`, but for its numbers, is a running head."""

    def shape(line: str) -> str:
        return re.sub(r"\d+", "0", line)

    edges = Counter(one for page in pages for one in set(map(shape, page[:EDGE_LINES] + page[-EDGE_LINES:])))
    lines = [line for page in kept for line in page if edges[shape(line)] < 3 and not line.isdigit()]
    ends = (at for at, line in enumerate(lines) if at > len(lines) // 5 and _END.fullmatch(line))
    return lines[: next(ends, len(lines))]


def _paragraphs(lines: list[str]) -> list[str]:
    sections = "".join("\n" if _HEADING.fullmatch(line) else f"{line} " for line in lines).split("\n")
    return [text for section in sections if (text := values.text(section))]
