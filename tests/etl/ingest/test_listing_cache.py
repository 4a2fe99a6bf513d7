"""A compressed tar archive is decompressed once to list it."""

import pytest

from oag.errors import InputError
from oag.etl.ingest import file_listing
from oag.etl.ingest.dumps import find_dumps
from oag.etl.ingest.listing_cache import ListingCache
from tests.containers import archived

MEMBERS = {"./oag/a.txt": b'{"id": 1, "title": "Edges"}\n', "README": b"Papers.", "more.7z": b"7z"}


@pytest.fixture
def listed(monkeypatch):
    """The archives that have been opened to list them."""
    paths, list_members = [], file_listing.archive_members
    monkeypatch.setattr(file_listing, "archive_members", lambda path: paths.append(path) or list_members(path))
    return paths


def find(folder, code="v1", source="aminer"):
    return find_dumps({source: [folder / "a.tgz"]}, cache=ListingCache(folder / "listings.json", code))


def test_an_archive_is_listed_again_only_if_it_or_the_code_or_its_source_changes(tmp_path, monkeypatch, listed):
    monkeypatch.setattr("oag.etl.ingest.listing_cache.CLOCK_TICK_NS", 0)
    (tmp_path / "a.tgz").write_bytes(archived(MEMBERS, "tgz"))
    assert find(tmp_path) == find(tmp_path)
    assert len(listed) == 1
    assert "Edges" not in (tmp_path / "listings.json").read_text()
    with pytest.raises(InputError):
        find(tmp_path, source="dblp")
    find(tmp_path, code="v2")
    assert len(listed) == 3
    (tmp_path / "a.tgz").write_bytes(archived(MEMBERS | {"b.txt": MEMBERS["./oag/a.txt"]}, "tgz"))
    assert len(find(tmp_path, code="v2")[0].files) == 2


def test_a_damaged_cache_is_ignored_and_an_archive_that_has_just_changed_is_not_cached(tmp_path, monkeypatch, listed):
    monkeypatch.setattr("oag.etl.ingest.listing_cache.CLOCK_TICK_NS", 3_600 * 10**9)
    (tmp_path / "a.tgz").write_bytes(archived(MEMBERS, "tgz"))
    (tmp_path / "listings.json").write_text("{")
    assert find(tmp_path) == find(tmp_path)
    assert len(listed) == 2
