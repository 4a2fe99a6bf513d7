from etl.corrections import Correction, Side
from etl.pins import Pinned, pinned
from etl.records import RECORDS
from graph.flows.files import scan
from graph.lake import Snapshot, write_manifest
from tests.frames import write_rows

TAKEDOWN = Correction("remove", "author", Side("mag", "1", 2), None, 2)


def test_a_takedown_follows_its_person_through_a_shifted_byline(spark, tmp_path):
    def month(name, parent, *names):
        authors = [{"position": at, "name": one} for at, one in enumerate(names, 1)]
        write_rows(tmp_path / name, RECORDS, [{"record": 1, "source": "mag", "source_id": "1", "authors": authors}])
        found = pinned(scan(spark, RECORDS, tmp_path / name), [TAKEDOWN], parent and Snapshot(tmp_path / f"{parent}s"))
        found.save(tmp_path / f"{name}-links")
        loaded = Pinned.load(tmp_path / f"{name}-links", [TAKEDOWN])
        write_manifest(Snapshot(tmp_path / f"{name}s").pins, {"pins": loaded.pins})
        return loaded.corrections[0].left.position, len(found.doubts)

    assert month("a", None, "Ada Tamm", "B. Li") == (2, 0)
    assert month("b", "a", "New First", "Ada Tamm", "Bo Li") == (3, 0)
    assert month("c", "b", "Ada Tamm", "Li Bo") == (2, 1)
    assert month("d", "c", "Bo Li", "Ada Tamm") == (1, 0)
