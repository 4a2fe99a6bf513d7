"""Extract the prose of a paper from its PDF's text layer, without the byline, page headers, headings and references."""

import re
from collections import Counter
from contextlib import closing
from itertools import pairwise

import pypdfium2

from oag.etl.fulltext.documents import Document
from oag.etl.normalize.cleaning import clean_text
from oag.etl.normalize.identifiers import find_doi_in_prose, parse_arxiv_id
from oag.etl.normalize.types import BadRecord

MAX_PAGES = 1_000
TITLE_SEARCH_LINES, MAX_TITLE_LINES = 12, 4
"""The title starts within the first 12 lines, and has at most 4."""
EDGE_LINES = 3
"""How many lines at the top and at the bottom of a page may be its header or footer."""
_HYPHENATION = re.compile(r"[\x02\ufffe]\s*|(?<=[a-z])-\r?\n(?=[a-z])")
_NUMBERING = r"(?:\d{1,2}(?:\.\d{1,2})*\.?|[IVX]+\.)"
_END_HEADING = re.compile(rf"(?i)(?:{_NUMBERING} )?(?:references|bibliography|literature cited|acknowledge?ments?)")
_HEADING = re.compile(
    rf"{_NUMBERING} [A-Z][^.,]{{2,50}}|(?i:abstract|introduction|methods|results|discussion|conclusions?)"
)
_FIRST_HEADING = re.compile(
    rf"(?i:a ?b ?s ?t ?r ?a ?c ?t|summary|(?:{_NUMBERING} )?introduction)(?:$|\s*[.:—–-])|A(?i:bstract) "
)
"""The heading that ends the front matter: the abstract, summary or introduction."""
_BETWEEN_NAMES = re.compile(r"\band\b|[^\w\s.'’-]|\d")
_PARTICLES = frozenset("al bin da de del della den der di dos du el la le ten ter van von zu".split())
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def is_pdf(content: bytes) -> bool:
    return b"%PDF-" in content[:1024]


def read_pdf(content: bytes) -> list[Document]:
    """Extract a PDF's prose, as a list of one document. Its title, authors and ids are guessed from the first page.

    Every short run of lines near the top is offered as a possible title.
    """
    pages = _read_pages(content)
    if not any(pages):
        raise BadRecord("no_text_layer")
    first_page = next(filter(None, pages))
    starts = range(min(TITLE_SEARCH_LINES, len(first_page)))
    titles = [" ".join(first_page[start : start + n]) for start in starts for n in range(1, MAX_TITLE_LINES + 1)]
    identifiers = [f"doi:{doi}" for word in " ".join(first_page).split() if (doi := find_doi_in_prose(word))]
    identifiers += [f"arxiv:{arxiv}" for line in first_page if (arxiv := parse_arxiv_id(line))]
    front, rest = _split_front_matter(first_page)
    paragraphs = _join_sections(_body_lines(pages, [rest if page is first_page else page for page in pages]))
    return [Document(paragraphs, None, _guess_names(front), identifiers, titles)]


def _split_front_matter(page: list[str]) -> tuple[list[str], list[str]]:
    """Split the first page into its front matter (title, byline and addresses) and its other lines.

    The front matter ends at the abstract. If no heading marks that, it is the early lines that are mostly capitalised.
    """
    if start := next((index for index, line in enumerate(page) if _FIRST_HEADING.match(line)), None):
        return page[:start], page[start:]
    front = [line for line in page[: TITLE_SEARCH_LINES + MAX_TITLE_LINES] if _is_capitalised(line)]
    return front, [line for line in page if line not in front or _HEADING.fullmatch(line)]


def _is_capitalised(line: str) -> bool:
    """Return whether most of a line's words start with something other than a lower-case letter."""
    words = [word for word in line.split() if word not in _PARTICLES and word != "and"]
    return 2 * sum(word[0].islower() for word in words) < len(words)


def _guess_names(front: list[str]) -> list[str]:
    """Return each pair of adjacent words that may be a name, since some bylines separate names only by spaces."""
    parts = (part.split() for line in front for part in _BETWEEN_NAMES.split(line))
    names = (words for words in parts if all(word[0].isupper() or word in _PARTICLES for word in words))
    return [" ".join(pair) for words in names for pair in pairwise(words) if pair[1] not in _PARTICLES]


def _read_pages(content: bytes) -> list[list[str]]:
    """Return the non-blank lines of each page, with hyphenated words joined and ligatures expanded."""
    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            if len(document) > MAX_PAGES:
                raise BadRecord("too_many_pages")
            texts = [page.get_textpage().get_text_range() for page in document]
    except pypdfium2.PdfiumError:
        raise BadRecord("bad_pdf") from None
    repaired = (_HYPHENATION.sub("", text).translate(_LIGATURES) for text in texts)
    return [[line.strip() for line in text.splitlines() if line.strip()] for text in repaired]


def _body_lines(pages: list[list[str]], body_pages: list[list[str]]) -> list[str]:
    """Return the lines of `body_pages` up to the references, without page numbers, headers and footers.

    A header or footer is a line that is at the edge of at least three `pages`, apart from the numbers in it.
    """

    def mask_numbers(line: str) -> str:
        return re.sub(r"\d+", "0", line)

    edges = Counter(line for page in pages for line in set(map(mask_numbers, page[:EDGE_LINES] + page[-EDGE_LINES:])))
    lines = [line for page in body_pages for line in page if edges[mask_numbers(line)] < 3 and not line.isdigit()]
    ends = (index for index, line in enumerate(lines) if index > len(lines) // 5 and _END_HEADING.fullmatch(line))
    return lines[: next(ends, len(lines))]


def _join_sections(lines: list[str]) -> list[str]:
    """Join the lines between headings, giving one paragraph for each section."""
    sections = "".join("\n" if _HEADING.fullmatch(line) else f"{line} " for line in lines).split("\n")
    return [text for section in sections if (text := clean_text(section))]
