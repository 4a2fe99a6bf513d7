import pytest

from etl.link.venues.linker import VenueLinker
from tools.fit.pairs import venues_joined


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ("J. Bot. Chem.", "Journal of Botanical Chemistry", True),
        ("Proceedings of MAPS 2014, the 25th Conference on Map Drawing", "Conference on Map Drawing", True),
        ("Lichens", "Lichens : official journal of the Lichen Society", True),
        ("Annals of Moss - Special issue on peat", "Annals of Moss", True),
        ("Journal of Hefei University", "Journal of Hefei University (Natural Science Edition)", True),
        ("Journal of Hefei University (Social Sciences)", "Journal of Hefei University (Natural Sciences)", False),
        ("Journal of Hefei University", "Journal of Hefei University of Technology", False),
        ("Journal of Third Naval University", "Journal of the Fourth Naval University", False),
        ("Journal of Xinjiang Normal University", "Journal of Xinxiang Normal University", False),
        ("Physical Review A", "Physical Review B", False),
        ("Conference on Map Drawing", "Conference on Map Drawing Workshops", False),
    ],
)
def test_which_names_are_one_venue(first, second, joined):
    assert venues_joined([{"venue1": first, "venue2": second}], VenueLinker()).tolist() == [joined]


def test_a_journal_about_students_is_no_side_track():
    names = {"venue1": "Journal of Student Gardening", "venue2": "J. Stud. Gard."}
    assert venues_joined([names], VenueLinker()).tolist() == [True]
