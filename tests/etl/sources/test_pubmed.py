from datetime import date

import pytest

from oag.etl.io.limits import UnreadableFile
from tests.catalogues import outcomes_or_ids, parse, pubmed_article, pubmed_deletion, pubmed_set


def ids(**given):
    listed = "".join(f'<ArticleId IdType="{kind}">{value}</ArticleId>' for kind, value in given.items())
    return f"<ArticleIdList>{listed}</ArticleIdList>"


def test_an_article(tmp_path):
    article = (
        "<Pagination><MedlinePgn>1234-9; discussion 1240</MedlinePgn></Pagination><Abstract>"
        '<AbstractText Label="AIM">To sort <mml:math><mml:mi>x</mml:mi></mml:math>.</AbstractText>'
        '<AbstractText Label="RESULTS">Sorted.</AbstractText><CopyrightInformation>Ours</CopyrightInformation>'
        "</Abstract><AuthorList><Author><LastName>Null</LastName><ForeName>Ada</ForeName>"
        '<Identifier Source="ORCID">0000000218250097</Identifier><AffiliationInfo>'
        "<Affiliation>Graph Lab, Tartu. ada@example.org</Affiliation></AffiliationInfo></Author>"
        '<Author ValidYN="N"><LastName>Nul</LastName></Author>'
        "<Author><CollectiveName>The Graph Consortium</CollectiveName></Author></AuthorList><Language>ger</Language>"
        "<PublicationTypeList><PublicationType>Journal Article</PublicationType>"
        "<PublicationType>Retracted Publication</PublicationType></PublicationTypeList>"
    )
    citation = (
        "<CommentsCorrectionsList><CommentsCorrections><PMID>8</PMID></CommentsCorrections></CommentsCorrectionsList>"
        '<MeshHeadingList><MeshHeading><DescriptorName UI="D1">Algorithms</DescriptorName></MeshHeading>'
        "</MeshHeadingList>"
    )
    cited = (ids(doi="10.1000/A1", pubmed=1), ids(doi="10.1000/A2"), "<Citation>A letter</Citation>")
    data = f"<ReferenceList>{''.join(f'<Reference>{item}</Reference>' for item in cited)}</ReferenceList>"
    (paper,) = parse("pubmed", tmp_path, pubmed_set(pubmed_article(9, "[On <i>k</i>-means].", article, citation, data)))
    ada = {"name": "Ada Null", "orcid": "0000-0002-1825-0097", "affiliations": [{"printed": "Graph Lab, Tartu."}]}
    assert paper | {"version": None} == {
        "line": 3, "source_id": "9", "pmid": "9", "version": None, "title": "On k-means", "year": 1998,
        "abstract": "AIM: To sort x. RESULTS: Sorted.", "language": "de", "kind": "article", "retracted": True,
        "venue": {"name": "Graph letters", "kind": "journal"}, "first_page": "1234", "last_page": "1239",
        "authors": [{"position": 1, **ada}, {"position": 2, "name": "The Graph Consortium"}],
        "fields": [{"source_id": "D1", "name": "Algorithms"}], "references": ["1", "10.1000/a2"],
    }  # fmt: skip


def test_a_journal_has_its_linking_issn_first_and_its_abbreviation(tmp_path):
    listing = "<MedlineTA>Graph Lett</MedlineTA><ISSNLinking>1234-5679</ISSNLinking>"
    record = pubmed_article(9, citation=f"<MedlineJournalInfo>{listing}</MedlineJournalInfo>")
    (paper,) = parse("pubmed", tmp_path, pubmed_set(record.replace("<Journal>", "<Journal><ISSN>2345-6787</ISSN>")))
    venue = paper["venue"]
    assert (venue["issn"], venue["other_issns"], venue["aliases"]) == ("1234-5679", ["2345-6787"], ["Graph Lett"])


def test_a_chapter_without_the_set_around_it(tmp_path):
    book = "<Book><BookTitle>Graphs</BookTitle><PubDate><Year>2001</Year></PubDate></Book>"
    editors = '<AuthorList Type="editors"><Author><LastName>Li</LastName></Author></AuthorList>'
    document = f"<PMID>5</PMID>{ids(doi='10.1000/B5')}{book}<ArticleTitle>Trees</ArticleTitle>{editors}"
    (paper,) = parse(
        "pubmed", tmp_path, f"<PubmedBookArticle><BookDocument>{document}</BookDocument></PubmedBookArticle>"
    )
    assert (paper["title"], paper["kind"], paper["year"], paper["doi"]) == ("Trees", "chapter", 2001, "10.1000/b5")
    assert (paper["venue"]["name"], paper.get("authors")) == ("Graphs", None)


def test_a_later_file_overrules_an_earlier_one_and_a_deletion_its_own_file(tmp_path):
    def version(name, record):
        return parse("pubmed", tmp_path, pubmed_set(record), name)[0]["version"]

    revised = pubmed_article(1, citation="<DateRevised><Year>2024</Year><Month>5</Month><Day>1</Day></DateRevised>")
    in_order = [
        version("pubmed24n0002.xml", revised),
        version("pubmed24n0002.xml", pubmed_deletion(1)),
        version("pubmed24n0010.xml", pubmed_article(1)),
        version("fetched.xml", revised),
        version("pubmed25n0001.xml", revised),
    ]
    assert sorted(set(in_order)) == in_order


def test_a_broken_record_does_not_affect_the_others(tmp_path):
    records = [pubmed_article(1, "a < b"), pubmed_article(2), pubmed_article(""), pubmed_deletion(3, "x", 4)]
    parsed = parse("pubmed", tmp_path, "\ufeff" + pubmed_set(*records).replace("\n", "\r\n\r\n"))
    assert outcomes_or_ids(parsed) == ["bad_xml", "2", "missing_id", "deleted", "bad_id", "deleted"]


def test_entities_that_the_file_defines_are_never_fetched_or_expanded(tmp_path):
    (tmp_path / "other.txt").write_text("other")
    doctype = f'[<!ENTITY s SYSTEM "file://{tmp_path}/other.txt"><!ENTITY t "expanded">]'
    records = [pubmed_article(1, "&s;"), pubmed_article(2, "&t;"), pubmed_article(3, "G&ouml;del")]
    parsed = parse("pubmed", tmp_path, pubmed_set(*records, doctype=doctype))
    assert [entry.get("reason") or entry["title"] for entry in parsed] == ["unknown_entity", "unknown_entity", "Gödel"]


def test_a_set_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(UnreadableFile, match="cut short"):
        parse("pubmed", tmp_path, pubmed_set(pubmed_article(1)).removesuffix("</PubmedArticleSet>\n"))


@pytest.mark.parametrize(
    ("agency", "name"),
    [
        ("NCI NIH HHS", "National Cancer Institute"),
        ("Intramural NIH HHS", "National Institutes of Health"),
        ("Fern Trust", "Fern Trust"),
    ],
)
def test_grants(tmp_path, agency, name):
    grant = f"<GrantID>R01 AB1</GrantID><Agency>{agency}</Agency><Country>United States</Country>"
    (paper,) = parse(
        "pubmed", tmp_path, pubmed_set(pubmed_article(9, article=f"<GrantList><Grant>{grant}</Grant></GrantList>"))
    )
    assert paper["funding"] == [{"name": name, "country": "US", "award": "R01 AB1"}]


@pytest.mark.parametrize(("when", "day"), [("2010 Feb 6", date(2010, 2, 6)), ("2010 Feb", None)])
def test_the_pmcid_and_the_day_of_a_retraction(tmp_path, when, day):
    kind = "<PublicationTypeList><PublicationType>Retracted Publication</PublicationType></PublicationTypeList>"
    notice = f'<CommentsCorrections RefType="RetractionIn"><RefSource>Graph Lett. {when};3(2):4</RefSource>'
    citation = f"<CommentsCorrectionsList>{notice}</CommentsCorrections></CommentsCorrectionsList>"
    data = f"<ReferenceList><Reference>{ids(pmc='PMC1')}</Reference></ReferenceList>{ids(pmc='PMC2')}"
    (paper,) = parse("pubmed", tmp_path, pubmed_set(pubmed_article(9, article=kind, citation=citation, data=data)))
    assert (paper["pmcid"], paper.get("retraction_date")) == ("PMC2", day)
