"""References that are nearly, but not, those of a paper."""

import pytest

from oag.query.match.features import Paper, pair_features
from oag.query.match.references import reference_from_cells
from oag.query.match.scoring import load_weights, score

TITLE = "Mapping the response to storms of kelp forests at sea"
VENUE = "IEEE Transactions on Visualization and Computer Graphics"


def log_odds(cells, title=TITLE, venue=VENUE):
    paper = Paper(1, 1, title, 2020, None, False, [venue], "26", "971", ["Ada Tamm", "Bo Li"])
    return score(pair_features(reference_from_cells(cells), paper), *load_weights())


def log_odds_without_title(cited, venue):
    table = {"venue": cited, "year": "2020", "volume": "26", "pages": "971"}
    forms = (table, {"text": f"2020, {cited}, 26, 971"}, {"text": f"{cited} vol. 26, pp. 971-980, Jan. 2020"})
    return [log_odds(cells, venue=venue) for cells in forms]


@pytest.mark.parametrize(
    ("cited", "venue"),
    [
        ("IEEE Transactions on Mobile Computing", VENUE),
        ("Journal of Computer Graphics Techniques", VENUE),
        ("IEEE Trans. Comput.", VENUE),
        ("Nature Physics", "Nature"),
        ("Appl. Opt.", "Optics"),
        ("Phys. Rev. B", "Physical Review A"),
    ],
)
def test_without_a_title_another_journal_is_another_paper(cited, venue):
    assert max(log_odds_without_title(cited, venue)) < -3


@pytest.mark.parametrize(
    ("cited", "venue"),
    [
        (VENUE, VENUE),
        ("IEEE Trans. Vis. Comput. Graph.", VENUE),
        ("N Engl J Med", "The New England Journal of Medicine"),
        ("J Neurol Neurosurg Psychiatry", "Journal of Neurology, Neurosurgery, and Psychiatry"),
        ("Proc Natl Acad Sci USA", "Proceedings of the National Academy of Sciences of the United States of America"),
        ("IEEE TVCG", VENUE),
        ("PNAS", "Proceedings of the National Academy of Sciences"),
        ("Lancet", "Lancet (London, England)"),
    ],
)
def test_a_journal_may_be_abbreviated(cited, venue):
    assert min(log_odds_without_title(cited, venue)) > 0


@pytest.mark.parametrize(
    "numbers",
    [
        "2020;26(1):971-80.",
        "26(1):971-980, 2020",
        "2020 Jan 1;26(1 Pt 2):971.",
        "vol. 26, no. 1, p. 971, 2020",
        "26, 1 (2020), 971–980.",
    ],
)
def test_the_issue_is_not_taken_for_a_page(numbers):
    locations = reference_from_cells({"text": f"Kelp Lett. {numbers}"}).volume_pages
    assert ("26", "971") in locations
    assert not any("1" in pair for pair in locations if pair[1] != "971")


@pytest.mark.parametrize(
    "form", ["{}: Reply", "Data from: {}", "Correction: {}", "Expression of Concern: {}", "Erratum: {}", "Re: {}"]
)
def test_a_notice_is_not_its_article(form):
    notice = form.format(TITLE)
    for column, text in (("title", "{}"), ("text", "Tamm A, Li B. {}. 2020.")):
        assert log_odds({column: text.format(notice)}) < 0 < log_odds({column: text.format(notice)}, notice)
        assert log_odds({column: text.format(TITLE)}, notice) < 0


def test_a_note_of_an_erratum_or_lost_punctuation_makes_no_notice():
    assert log_odds({"text": f"Tamm A, Li B. {TITLE}. 2020. Erratum in: Kelp Lett."}) > 0
    assert log_odds({"title": f"Correction {TITLE}"}, f"Correction: {TITLE}") > 0
