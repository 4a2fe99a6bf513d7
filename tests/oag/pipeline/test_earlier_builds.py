import pytest

from oag.errors import InputError
from oag.etl.ingest.dumps import find_dump
from oag.graph.lake.layout import MANIFEST, Lake, now, write_manifest
from oag.pipeline.earlier_builds import refuse_withdrawn_dumps
from oag.pipeline.versions import dump_version


def test_a_newer_delivery_of_one_source_does_not_clear_another_that_was_rolled_back(tmp_path):
    def dump(source, month):
        file = tmp_path / f"{source}-{month}.txt"
        file.write_text(f"title,year\n{month},2020\n" if source == "csv" else f'{{"id": "a", "title": "{month}"}}\n')
        return find_dump(source, [file])

    lake = Lake.at(tmp_path / "lake")
    for month, parent in (("may", None), ("june", "may")):
        dumps = [dump(source, month) for source in ("aminer", "csv")]
        listed = {item.source: {"version": dump_version(item), "file": str(item.locations[0])} for item in dumps}
        write_manifest(lake.snapshot(month).path / MANIFEST, {"parent": parent, "published": now(), "dumps": listed})
    write_manifest(lake.withdrawal_file("june"), {"at": now()})
    lake.set_current("may")

    july = [dump("aminer", "june"), dump("csv", "july")]
    with pytest.raises(InputError, match="has its dumps of aminer again"):
        refuse_withdrawn_dumps(lake, july, [], is_from_landing=True)
    refuse_withdrawn_dumps(lake, july, [], is_from_landing=False)
    (tmp_path / "csv-june.txt").unlink()
    refuse_withdrawn_dumps(lake, july, [], is_from_landing=True)
