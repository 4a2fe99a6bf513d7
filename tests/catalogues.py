"""Literal records of OpenAlex, Crossref, PubMed and arXiv, and a way to parse a file without Spark."""

import json

import pyarrow as pa

from oag.etl.io.files import DumpFile
from oag.etl.sources import arxiv, crossref
from oag.etl.sources.common.entries import ENTRY_COLUMNS, PAPER_COLUMNS
from oag.etl.sources.lists import source as csv_list
from oag.etl.sources.openalex import source as openalex
from oag.etl.sources.pubmed import source as pubmed

READERS = {"openalex": openalex, "crossref": crossref, "pubmed": pubmed, "arxiv": arxiv, "csv": csv_list}
ENTRY = pa.schema([*ENTRY_COLUMNS, *PAPER_COLUMNS])


def dump_file(folder, content, name="dump"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return DumpFile(folder / name, name)


def parse(source, folder, content, name="dump"):
    """Return the file's entries after a round trip through Arrow, without their null values."""
    file, reader = dump_file(folder, content, name), READERS[source]
    return through_arrow(reader.FORMATS[reader.role_of(file)].parse(file))


def through_arrow(entries):
    return _present(pa.Table.from_pylist(list(entries), ENTRY).to_pylist())


def _present(value):
    if isinstance(value, dict):
        return {key: _present(item) for key, item in value.items() if item is not None}
    return list(map(_present, value)) if isinstance(value, list) else value


def outcomes_or_ids(entries):
    return [entry.get("reason") or entry.get("outcome") or entry["source_id"] for entry in entries]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def url(short_id):
    return f"https://openalex.org/{short_id}"


def openalex_work(number, **changes):
    tartu = {"id": url("I7"), "display_name": "University of Tartu", "ror": "https://ror.org/03z77qz90"}
    source = {"id": url("S5"), "display_name": "Graph Letters", "type": "journal", "issn_l": "1234-5679"}
    return {
        "id": url(f"W{number}"),
        "doi": f"https://doi.org/10.1000/W{number}",
        "title": "On <i>k</i>-means",
        "publication_year": 2019,
        "publication_date": "2019-03-15",
        "ids": {"mag": str(number), "pmid": f"https://pubmed.ncbi.nlm.nih.gov/{number}"},
        "language": "en",
        "type": "article",
        "primary_location": {"source": source | {"host_organization_name": "Node Press"}},
        "authorships": [
            {
                "author": {"id": url("A5000000001"), "display_name": "Ada Tamm"},
                "raw_author_name": "A. Tamm",
                "institutions": [tartu | {"country_code": "EE"}],
                "raw_affiliation_strings": ["Univ. of Tartu"],
            }
        ],
        "biblio": {"volume": "4", "issue": None, "first_page": "5", "last_page": "9"},
        "is_retracted": False,
        "cited_by_count": 3,
        "concepts": [{"id": url("C2"), "display_name": "Clustering", "level": 1, "score": 0.5}],
        "keywords": [{"display_name": "Means"}],
        "referenced_works": [url("W1")],
        "abstract_inverted_index": {"results": [1, 3], "Our": [0], "are": [2]},
        "updated_date": "2024-01-02T03:04:05",
    } | changes


def crossref_work(number, **changes):
    author = {"given": "Ada", "family": "Tamm", "ORCID": "http://orcid.org/0000-0002-1825-0097"}
    return {
        "DOI": f"10.1000/C{number}",
        "type": "journal-article",
        "title": ["On <i>k</i>-means"],
        "subtitle": ['a {"short"} survey]'],
        "container-title": ["Graphs &amp; Nodes"],
        "ISSN": ["1234-5679"],
        "author": [author | {"affiliation": [{"name": "University of Tartu"}]}, {"name": "The Graph Consortium"}],
        "issued": {"date-parts": [[2019, 3, 15]]},
        "indexed": {"date-time": "2024-01-02T03:04:05Z"},
        "abstract": "<jats:title>Abstract</jats:title><jats:p>We sort.</jats:p>",
        "volume": "4",
        "page": "5-9",
        "is-referenced-by-count": 3,
        "reference": [{"DOI": "10.1000/C1"}, {"unstructured": "A letter"}],
    } | changes


def arxiv_record(number, **changes):
    return {
        "id": f"0704.{number:04}",
        "authors": 'Kai M\\"uller (1 and 2), Bo Li Jr. (2) ((1) CERN, (2) Univ. of Tartu)',
        "title": 'On $k$-means and\n  Gr\\"obner bases of TiSe$_{2}$',
        "journal-ref": "Graph Lett. 4 (2008)",
        "doi": "10.1000/C1 10.1000/erratum1",
        "categories": "math.CO cs.CG",
        "abstract": "  We \\emph{sort}\n50\\% of $\\frac{a}{b}$.\n",
        "versions": [{"created": "Mon, 2 Apr 2007 19:18:42 GMT"}, {"created": "Tue, 22 Jul 2008 20:10:27 GMT"}],
        "update_date": "2009-11-26",
        "authors_parsed": [["Müller", "Kai", "", "1 and 2"], ["Li", "Bo", "Jr.", "2"]],
    } | changes


def pubmed_article(pmid, title="On <i>k</i>-means.", article="", citation="", data=""):
    return (
        f'<PubmedArticle><MedlineCitation><PMID Version="1">{pmid}</PMID><Article><Journal><JournalIssue>'
        "<PubDate><MedlineDate>1998 Dec-1999 Jan</MedlineDate></PubDate></JournalIssue><Title>Graph letters</Title>"
        f"</Journal><ArticleTitle>{title}</ArticleTitle>{article}</Article>{citation}</MedlineCitation>"
        f"<PubmedData>{data}</PubmedData></PubmedArticle>\n"
    )


def pubmed_deletion(*pmids):
    return f"<DeleteCitation>{''.join(f'<PMID>{pmid}</PMID>' for pmid in pmids)}</DeleteCitation>\n"


def pubmed_set(*records, doctype='SYSTEM "pubmed.dtd"'):
    return f"<!DOCTYPE PubmedArticleSet {doctype}>\n<PubmedArticleSet>\n{''.join(records)}</PubmedArticleSet>\n"
