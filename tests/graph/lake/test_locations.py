import pickle
import random
from pathlib import Path

import pytest

from oag.errors import InputError
from oag.graph.lake.locations import is_under, locate, relative_name
from oag.graph.spark.files import spark_glob


@pytest.mark.parametrize(
    ("text", "for_us", "for_spark"),
    [
        ("/data/a b", "/data/a b", "file:/data/a b"),
        ("file:///data/a%20b", "/data/a b", "file:/data/a b"),
        ("FILE://localhost/data", "/data", "file:/data"),
        ("file:/data", "/data", "file:/data"),
        ("s3://bucket/lake/", "s3://bucket/lake", "s3a://bucket/lake"),
        (" S3A://bucket//a/./b/../Lake ", "s3://bucket/a/Lake", "s3a://bucket/a/Lake"),
        ("s3://bucket", "s3://bucket/", "s3a://bucket/"),
        ("s3://bucket/[a] 50%", "s3://bucket/[a] 50%", r"s3a://bucket/\[a\] 50%"),
        ("hdfs:///lake", "hdfs:///lake", "hdfs:///lake"),
        ("hdfs://node:8020/user/a@b", "hdfs://node:8020/user/a@b", "hdfs://node:8020/user/a@b"),
    ],
)
def test_each_spelling_of_a_path_is_normalised(text, for_us, for_spark):
    assert (str(locate(text)), spark_glob(locate(text))) == (for_us, for_spark)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gs://bucket/lake", "not a local path"),
        ("https://name:secret@host/lake", "not a local path"),
        ("file://host/lake", "not a local path"),
        ("s3:/bucket/lake", "write it as s3://BUCKET/PATH"),
        ("s3:///lake", "write it as s3://BUCKET/PATH"),
        ("s3://localhost:9000/bucket", "write it as s3://BUCKET/PATH"),
        ("hdfs://node:port/lake", "write it as hdfs://HOST:PORT/PATH"),
        ("s3://key:secret@bucket/lake", "in the environment"),
        ("s3://key:a/secret@bucket/lake", "in the environment"),
        ("s3://bucket/lake?secret_key=secret", "in the environment"),
    ],
)
def test_a_wrong_uri_is_refused_without_repeating_a_secret(text, message):
    with pytest.raises(InputError, match=message) as refusal:
        locate(text)
    assert "secret" not in str(refusal.value)


def test_a_remote_path_names_its_parts_as_a_path_does():
    rng = random.Random(0)
    for _ in range(200):
        names = ["".join(rng.choices("aZ. é[%#=", k=rng.randint(0, 5))) + "x" for _ in range(rng.randint(1, 4))]
        root = locate(rng.choice(["s3://bucket", "s3://bucket/lake", "hdfs:///", "hdfs://node:1/lake"]))
        remote, path = root / "/".join(names), Path(*names)
        assert (remote.name, remote.stem, remote.suffix) == (path.name, path.stem, path.suffix)
        assert remote == remote.parent / remote.name == locate(str(remote)) == pickle.loads(pickle.dumps(remote))
        assert relative_name(root, remote) == path.as_posix()
        assert is_under(remote, root)
        assert not is_under(root, remote)
        assert not is_under(remote, Path())
