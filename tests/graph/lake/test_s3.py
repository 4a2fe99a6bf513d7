import pickle
import subprocess
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oag.errors import InputError
from oag.graph.duckdb.connection import DISABLE_DOWNLOADS, parquet_sql
from oag.graph.lake.duckdb_files import RemoteFiles
from oag.graph.lake.layout import MANIFEST, Lake, read_manifest, write_manifest
from oag.graph.lake.locations import locate, remove_tree, replace_text, sorted_glob
from oag.graph.spark.stores import ANONYMOUS, S3A, s3_conf
from tests.graph.lake.s3_mock import KEY, MockBucket, mock_s3

LAKE = {"lake/CURRENT": b"may\n", "lake/snapshots/may/manifest.json": b'{"parent": null}'}


@pytest.fixture(autouse=True)
def buckets(tmp_path):
    with mock_s3(tmp_path) as buckets:
        yield buckets


@pytest.fixture
def no_credentials(buckets, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


@pytest.fixture
def unusual_folders(buckets):
    """A folder with a Parquet file in each kind of bucket that needs special treatment."""
    pq.write_table(pa.table({"n": [1, 2]}), sink := pa.BufferOutputStream())
    buckets["far"] = MockBucket(region="eu-north-1")
    buckets["scoped"] = MockBucket(region="ap-south-1", prefix="it's [a] lake/", hides_missing_keys=True)
    buckets["public"] = MockBucket(region="us-west-2", prefix=None, is_public=True)
    for bucket in buckets.values():
        bucket.objects["it's [a] lake/table/part.parquet"] = sink.getvalue().to_pybytes()
    return [locate(f"s3://{name}/it's [a] lake/table") for name in buckets]


def test_one_process_writes_to_buckets_in_several_regions(buckets):
    for region in ("us-east-1", "eu-north-1", "ap-south-1"):
        buckets[region] = MockBucket(region)
        replace_text(locate(f"s3://{region}/file"), region)
    assert [locate(f"s3://{name}/file").read_text("utf-8") for name in buckets] == list(buckets)


@pytest.mark.parametrize("hides_missing_keys", [False, True])
def test_credentials_for_one_prefix_are_enough_for_a_lake(buckets, hides_missing_keys):
    buckets["shared"] = MockBucket(prefix="team/lake/", hides_missing_keys=hides_missing_keys)
    lake = Lake.at("s3://shared/team/lake")
    assert (lake.current(), lake.history(), lake.snapshot("may").manifest) == (None, [], None)
    with lake.write_lock("build"):
        write_manifest(lake.snapshot("may").path / MANIFEST, {"parent": None})
        lake.set_current("may")
    assert Lake.at(lake.root).published() == lake.snapshot("may")
    (lake.root / "nosuch").unlink(missing_ok=True)
    with pytest.raises(FileNotFoundError):
        (lake.root / "nosuch").read_bytes()
    with pytest.raises(PermissionError, match="refuses access to s3://shared/team/other"):
        Lake.at("s3://shared/team/other")
    remove_tree(lake.root)
    assert all(key.endswith("/") for key in buckets["shared"].objects)  # Only markers of folders remain.


def test_without_credentials_a_public_bucket_is_read_anonymously_from_the_start(buckets, no_credentials):
    buckets["public"] = MockBucket(is_public=True, objects=dict(LAKE))
    lake = Lake.at("s3://public/lake")
    assert lake.published().name == "may"
    assert list(lake.root.store._clients) == [True]  # Only the signing client asks an instance metadata service.
    with pytest.raises(PermissionError, match="refuses access"):
        lake.set_current("june")


def test_a_public_bucket_that_refuses_signed_requests_is_read_anonymously(buckets):
    buckets["public"] = bucket = MockBucket(prefix=None, is_public=True, objects=dict(LAKE))
    lake = Lake.at("s3://public/lake")
    bucket.signers.clear()
    assert (lake.published().name, set(bucket.signers)) == ("may", {None})


def test_credentials_may_come_from_a_profile(buckets, no_credentials, tmp_path):
    (tmp_path / "aws-credentials").write_text(f"[default]\naws_access_key_id={KEY}\naws_secret_access_key=dummy\n")
    buckets["private"] = bucket = MockBucket(objects=dict(LAKE))
    code = "from oag.graph.lake.layout import Lake; print(Lake.at('s3://private/lake').current())"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"may\n"  # The SDK reads profiles only once.
    assert set(bucket.signers) == {KEY}


def test_a_new_process_such_as_an_executor_opens_files_in_any_bucket(unusual_folders):
    files = [file for folder in unusual_folders for file in sorted_glob(folder, "*")]
    code = "import pickle, sys; print([file.read_bytes()[:4].decode() for file in pickle.load(sys.stdin.buffer)])"
    assert subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(files)).count(b"PAR1") == 3


def test_duckdb_reads_any_bucket_and_reports_a_failed_listing(unusual_folders, buckets):
    db = duckdb.connect().execute(DISABLE_DOWNLOADS)
    db.register_filesystem(RemoteFiles())
    union = " UNION ALL ".join(f"FROM {parquet_sql(folder)}" for folder in unusual_folders)
    assert db.execute(f"SELECT sum(n) FROM ({union})").fetchall() == [(9,)]
    assert db.execute("SELECT count(*) FROM read_parquet('s3://far/**/*.parquet')").fetchall() == [(2,)]
    db.execute("COPY (SELECT 7 AS n) TO 's3://far/seven.parquet'")
    assert db.execute("FROM 's3://far/seven.parquet'").fetchall() == [(7,)]
    buckets["far"].failures = {"LIST": 403}
    with pytest.raises(Exception, match="refuses access"):
        db.execute(union)


def test_spark_is_told_the_region_of_each_bucket_and_which_are_public(unusual_folders, buckets):
    assert all(folder.is_dir() for folder in unusual_folders)
    assert {key.removeprefix(f"{S3A}.bucket."): value for key, value in s3_conf().items() if ".bucket." in key} == {
        **{f"{name}.endpoint.region": bucket.region for name, bucket in buckets.items()},
        "public.aws.credentials.provider": ANONYMOUS,
    }
    buckets["public"].prefix = ""
    replace_text(unusual_folders[-1] / "lease", "")
    assert ANONYMOUS not in s3_conf().values()


@pytest.mark.parametrize(
    ("status", "kinds"), [*((403, kinds) for kinds in ("HEAD", "LIST", "GET", "HEAD LIST")), (500, "HEAD LIST GET")]
)
def test_a_failed_request_never_makes_a_lake_look_empty(buckets, status, kinds):
    buckets["bucket"] = bucket = MockBucket(objects=dict(LAKE))
    lake = Lake.at("s3://bucket/lake")
    bucket.failures = dict.fromkeys(kinds.split(), status)
    for read in (lake.current, lake.history, lambda: read_manifest(lake.snapshot("may").path / MANIFEST)):
        try:
            assert read()
        except OSError as error:
            assert not isinstance(error, FileNotFoundError)


def test_a_bucket_that_disappears_is_not_an_empty_lake(buckets):
    buckets["bucket"] = MockBucket(objects=dict(LAKE))
    lake = Lake.at("s3://bucket/lake")
    buckets.clear()
    for read in (lake.current, lake.history, lambda: Lake.at("s3://nosuch"), lambda: Lake.at("s3://nosuch/lake")):
        with pytest.raises(InputError, match="there is no such bucket"):
            read()
