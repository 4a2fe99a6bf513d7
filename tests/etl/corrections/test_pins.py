import pytest

from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.pins import resolve_mentions
from oag.etl.corrections.reading import MAX_POSITION
from oag.etl.records import RECORDS
from oag.graph.lake.layout import Snapshot, write_manifest
from oag.graph.spark.files import read_table
from tests.frames import write_rows

TAKEDOWN = Correction("drop", "author", Side("mag", "1", 2), None, 2)


@pytest.mark.slow
def test_a_correction_follows_its_person_through_a_shifted_byline(spark, tmp_path):
    def month(name, parent, *names):
        authors = [{"position": position, "name": author} for position, author in enumerate(names, 1)]
        write_rows(tmp_path / name, RECORDS, [{"record": 1, "source": "mag", "source_id": "1", "authors": authors}])
        resolved = resolve_mentions(
            read_table(spark, RECORDS, tmp_path / name), [TAKEDOWN], parent and Snapshot(tmp_path / f"{parent}s")
        )
        write_manifest(Snapshot(tmp_path / f"{name}s").resolved_mentions_file, {"pins": resolved.pins})
        return resolved.corrections[0].left.position, len(resolved.warnings)

    assert month("a", None, "Ada Tamm", "B. Li") == (2, 0)
    assert month("b", "a", "New First", "Ada Tamm", "Bo Li") == (3, 0)
    assert month("c", "b", "Ada Tamm", "Li Bo") == (2, 0)
    assert month("d", "c", "Bo Li", "Ada Tamm") == (1, 0)
    assert month("e", "d", "Ada Tamm", "Someone Else") == (MAX_POSITION + 1, 1)
