"""The text layer of a paper's PDF, in reading order, without its running heads, headings and references."""

import re
from collections import Counter
from contextlib import closing

import pypdfium2

from etl.fulltext.documents import Document, arxiv_id
from etl.sources import values
from etl.sources.values import BadRecord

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
    return [Document(_paragraphs(_body(pages)), identifiers=identifiers, guessed_titles=titles)]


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


def _body(pages: list[list[str]]) -> list[str]:
    """A line at the edge of several pages, but for its numbers, is a running head."""

    def shape(line: str) -> str:
        return re.sub(r"\d+", "0", line)

    edges = Counter(one for page in pages for one in set(map(shape, page[:EDGE_LINES] + page[-EDGE_LINES:])))
    lines = [line for page in pages for line in page if edges[shape(line)] < 3 and not line.isdigit()]
    ends = (at for at, line in enumerate(lines) if at > len(lines) // 5 and _END.fullmatch(line))
    return lines[: next(ends, len(lines))]


def _paragraphs(lines: list[str]) -> list[str]:
    sections = "".join("\n" if _HEADING.fullmatch(line) else f"{line} " for line in lines).split("\n")
    return [text for section in sections if (text := values.text(section))]
