"""Parsing, comparing and choosing the names of venues."""

import pyarrow as pa
import pytest

from oag.etl.link.papers.describe import describe_records
from oag.etl.link.venues.canonical_name import best_name
from oag.etl.link.venues.editions import series_name
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.link.venues.tracks import parse_track
from oag.etl.records import RECORDS
from tools.fit.pairs import predict_venue_matches
from tools.journals import score_journals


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
        ("Conference on Map Drawing", "Symposium on Map Drawing", False),
        ("Annual Review of Moss", "Review of Moss", False),
        ("Gardening for Health", "Gardening and Health", False),
        ("Gardening & Health", "Gardening and Health", True),
        ("Journal of moss genetics. Part A", "J Moss Genet A", True),
        ("Journal of moss genetics. Part A", "J Moss Genet B", False),
        ("Journal of Moss Genetics", "Journal of Moss Genetics A", False),
        ("Botanica C: Ferns and Mosses", "Botanica C", True),
        ("Botanica: C. Ferns", "Botanica C", True),
        ("Trowel (Leeds, England)", "The Trowel", True),
        ("Trowel (Leeds, England)", "Trowel (Bath, England)", False),
        ("Zhongguo tai xian xue bao = Chinese journal of bryology", "Chinese Journal Of Bryology", True),
        ("Tai xian xue bao = Journal of bryology", "Journal of Bryology", False),
        ("Canadian Journal of Peat-revue Canadienne De La Tourbe", "Canadian Journal of Peat", True),
        ("Revue d'histoire des jardins : organe de la Societe", "Rev Hist Jard", True),
        ("Zeitschrift fur Mooskunde", "Z Mooskd", True),
        ("Garden Design Quarterly", "Gard Des Q", True),
        ("Journal of Moss Science-Oxford", "Journal of Moss Science", True),
        ("Peatlands: A Journal of Reviews", "Peatlands", True),
        ("Alpine Botany-Botanique Alpine", "Alpine Botany", True),
        ("Alpine Botany and Alpine Ecologies", "Alpine Botany", False),
        ("Zhurnal Torfa [Soviet Peat Journal]", "Soviet Peat Journal", True),
        ("Moss Research/Moss Research Genomics", "Moss Research Genomics", True),
        ("Natural Science Journal of Hefei University", "Journal of Hefei University (Nat Sci Ed)", True),
        ("Natural Science Journal of Hefei University", "Journal of Hefei University Soc Sci", False),
        (
            "Journal of the Hefei Institute of Peat and Moss",
            "Journal of the Hefei Institute of Peat and Moss Use",
            True,
        ),
        ("Annals of the Royal Peat and Moss Society", "Annals of the Royal Peat and Moss Society Letters", False),
        ("Journal of Moss Science", "Journal of Moss Science Policy and Management", False),
        ("Journal of Moss, Peat and Fern Botany", "Journal of Moss, Peat and Fern Botany: Systems", False),
        ("Nitan Gongye/China Peat Industry", "China Peat Industry", True),
        ("Coal Gardening", "Coastal Gardening", False),
        ("MAPCOM", "2018 IEEE Map Communications Conference (MAPCOM)", True),
        ("Tutorial Abstracts of MAPS-GLOBES", "MAPS (Tutorials)", True),
        ("NAACL HLT Tutorial Abstracts", "HLT-NAACL (Tutorials)", True),
        ("Nordic Journal of Peat Botany", "nordic journal of peat botany nordisk tidsskrift for torv botanik", True),
        ("map drawing and globe making", "IEEE Conference on Map Drawing and Globe Making", True),
        ("Map Drawing", "IEEE Conference on Map Drawing", False),
        ("Map Drawing and Globe Making", "IEEE Conference on Map Drawing and Globe Making", False),
        ("Nordic Journal of Peat", "Nordic journal of peat use : official journal of the Peat Users' Society", False),
        ("Journal of Garden Ethology", "Journal of Garden Ethnology", False),
        ("Art in Gardens", "Artificial Gardens", False),
        ("J Moss Des Res", "Journal of Moss Research", False),
        ("Ann For Gard", "Annals of Gardening", False),
        ("Nano Gardens", "Nanoscale Gardens", False),
        ("Journal of Soil Science: Soils in Gardens", "Journal of Soil Science", False),
        ("Transactions on Garden Tools TOGT", "Transactions on Garden Tools", True),
        ("Map Drawing, IEEE Transactions on", "IEEE Trans. Map Draw.", True),
        ("MAPS (System Demonstrations)", "Proceedings of the MAPS 2019 Demo Session", True),
        ("MAPS (Demos)", "MAPS (Posters)", False),
    ],
)
def test_which_names_are_one_venue(first, second, joined):
    assert predict_venue_matches([{"venue1": first, "venue2": second}], VenueLinker()).tolist() == [joined]


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        ("MAPS (2)", "MAPS"),
        ("MAPS (Short Papers)", "MAPS"),
        ("MAPS Workshops (1)", "MAPS Workshops"),
        ("Proceedings of the 12th Conference on Maps (Volume 1: Long Papers)", "Conference on Maps"),
        ("2011 Twenty-First IEEE Conference on Maps, ICM 2011", "IEEE Conference on Maps (ICM)"),
        ("MAPS '06 Proceedings of the 3rd Symposium on Maps - Volume 02", "Symposium on Maps (MAPS)"),
        ("Map Drawing, 2006. MD 2006. 5th IEEE Symposium on", "IEEE Symposium on Map Drawing"),
        ("Proceedings of the 9th Meeting on Maps and the 2nd Conference on Globes", "Meeting on Maps"),
        ("Conference on Maps Proceedings, ICM", "Conference on Maps (ICM)"),
        ("ICM), 2010 IEEE International Conference", "ICM"),
        ("Advances in Map Systems 25", "Advances in Map Systems"),
        *((name, name) for name in ("First Tuesday", "Proceedings of the Map Society", "3D Maps", "2020")),
    ],
)
def test_a_series_is_named_without_edition_volume_or_year(raw, name):
    assert series_name(raw) == name


@pytest.mark.parametrize(
    ("name", "kind", "host"),
    [
        ("MAPS Workshops", "workshop", "MAPS"),
        ("Globes@MAPS", "workshop", "MAPS"),
        ("MAPS Workshop on Globes", "workshop", "MAPS"),
        ("IEEE Workshop on Globes", "workshop", None),
        ("Conference on Maps: Tutorial Abstracts", "tutorial", "Conference on Maps"),
        ("Findings of the Map Society: MAPS", "findings", "MAPS"),
        *((name, None, None) for name in ("Demography of Moss", "Garden Abstracts", "Companion Plants")),
    ],
)
def test_a_track_names_its_conference(name, kind, host):
    assert parse_track(name)[:2] == (kind, host)


def test_a_journal_about_students_is_no_side_track():
    names = {"venue1": "Journal of Student Gardening", "venue2": "J. Stud. Gard."}
    assert predict_venue_matches([names], VenueLinker()).tolist() == [True]


@pytest.mark.parametrize(
    ("common", "rare", "name"),
    [
        ("IEEE Trans. Garden Tools", "IEEE Transactions on Garden Tools", "IEEE Transactions on Garden Tools"),
        ("Nitan Gongye/China Peat Industry", "China Peat Industry", "China Peat Industry"),
        ("Journal of Hefei College(Social Sciences)", "Journal of Hefei College", "Journal of Hefei College"),
        ("Journal of Moss,Peat & Ferns", "J Moss Peat Ferns", "Journal of Moss, Peat & Ferns"),
        ("The Peat Journal — The International Journal on Peat", "Peat J.", "The Peat Journal"),
        ("Peat Journal-english Edition", "Peat J Engl Ed", "Peat Journal-English Edition"),
    ],
)
def test_a_rare_name_wins_only_if_it_is_the_whole_title(common, rare, name):
    blank = {"source": "csv", "source_id": None, "kind": None, "issn": None, "listed_name": None, "is_intact": True}
    assert best_name([blank | {"name": common, "uses": 100}, blank | {"name": rare, "uses": 1}]) == name


def test_papers_are_compared_by_their_journals_main_title():
    rows = [{"record": n, "source": "aminer", "source_id": str(n), "title": "On moss"} for n in range(3)]
    raw = ["Lichens", "Lichens : official publication of the Lichen Society", "Lichens (Leeds, England)"]
    records = (
        pa.RecordBatch.from_pylist(rows, RECORDS.arrow).drop_columns("venue").append_column("venue", pa.array(raw))
    )
    described = describe_records(records.append_column("names", pa.array([["Ada Tamm"]] * 3)))
    assert described["venue_name"].to_pylist() == ["lichens"] * 3


def test_a_journal_list_is_scored_by_abbreviations_found_and_titles_merged():
    journals = [
        {"title": "Journal of Peat Research", "abbreviation": "J Peat Res", "issns": None},
        {"title": "Trowel", "abbreviation": "Trwl (Leeds)", "issns": ["1000-0001"]},
        {"title": "Trowel", "abbreviation": "Trwl (Bath)", "issns": ["1000-0002"]},
        {"title": "Annals of Moss", "abbreviation": "Ann Moss", "issns": None},
    ]
    figures = score_journals(journals, are_distinct=True)
    assert figures == {"journals": 4, "recall": 0.5, "titles_merged": 0, "abbreviations_misplaced": 0}
