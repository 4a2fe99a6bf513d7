from random import Random

import pytest

from oag.etl.normalize.access import parse_license, parse_url
from oag.etl.normalize.identifiers import parse_funder_doi, parse_pmcid


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("http://creativecommons.org/licenses/by/4.0/", "cc-by"),
        ("https://creativecommons.org/licenses/by-nc-nd/3.0/igo/legalcode", "cc-by-nc-nd"),
        ("http://creativecommons.org/licenses/by-nd-nc/1.0/", "cc-by-nc-nd"),
        ("CC BY-NC 4.0", "cc-by-nc"),
        ("https://openalex.org/licenses/cc-by-sa", "cc-by-sa"),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "cc0"),
        ("http://creativecommons.org/licenses/publicdomain/", "public-domain"),
        *((link := f"https://creativecommons.org/licenses/{name}/4.0", link) for name in ("by-ncnd", "by/nc-nd")),
        ("other-oa", "other-oa"),
        ("https://example.org/Terms", "https://example.org/Terms"),
        ("see the back cover", None),
        ("null", None),
    ],
)
def test_licenses(written, name):
    assert parse_license(written) == name


@pytest.mark.parametrize(
    "text",
    ["javascript:alert(1)", "ftp://example.org/a", "db/conf/a.html", "https://ada:pw@example.org/", "https://", 7,
     "https://example.org/?from=ada@example.org", "https://example.org/a\nb", "https://example.org/" + "a" * 2000],
)  # fmt: skip
def test_only_plain_web_links_are_kept(text):
    assert parse_url(text) is None


def test_a_link_is_kept_unchanged_or_not_at_all():
    random, kept = Random(0), 0
    for _ in range(2000):
        text = "https://example.org/" + "".join(random.choices("aB9/?&=#%<>\"' \t\0é", k=random.randrange(6)))
        if url := parse_url(text):
            assert url == text.strip() and url.isprintable() and " " not in url
            kept += 1
    assert 500 < kept < 2000


@pytest.mark.parametrize(
    ("written", "pmcid"),
    [
        *((form, "PMC123") for form in ("PMC123", "pmc123", 123, "PMC123.2", "http://europepmc.org/articles/PMC123")),
        ("https://www.ncbi.nlm.nih.gov/pmc/articles/123", "PMC123"),
        ("https://pmc.ncbi.nlm.nih.gov/articles/PMC123/", "PMC123"),
        ("https://pubmed.ncbi.nlm.nih.gov/123", None),
        ("https://example.org/articles/123", None),
    ],
)
def test_pmcids(written, pmcid):
    assert parse_pmcid(written) == pmcid


def test_funder_dois():
    forms = ("10.13039/100000001", "http://dx.doi.org/10.13039/100000001", 100000001)
    assert set(map(parse_funder_doi, forms)) == {"10.13039/100000001"}
    assert parse_funder_doi("10.1000/100000001") is None
