import pickle
import random
from pathlib import Path

import pytest

from oag.errors import InputError
from oag.graph.lake.locations import is_under, locate, name_in
from oag.graph.spark import pattern


@pytest.mark.parametrize(
    ("written", "for_us", "for_spark"),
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
def test_spellings(written, for_us, for_spark):
    assert (str(locate(written)), pattern(locate(written))) == (for_us, for_spark)


@pytest.mark.parametrize(
    ("written", "message"),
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
def test_a_wrong_uri_is_refused_without_repeating_a_secret(written, message):
    with pytest.raises(InputError, match=message) as refusal:
        locate(written)
    assert "secret" not in str(refusal.value)


def test_a_remote_place_names_its_parts_as_a_path_does():
    draw = random.Random(0)
    for _ in range(200):
        names = ["".join(draw.choices("aZ. é[%#=", k=draw.randint(0, 5))) + "x" for _ in range(draw.randint(1, 4))]
        root = locate(draw.choice(["s3://bucket", "s3://bucket/lake", "hdfs:///", "hdfs://node:1/lake"]))
        place, path = root / "/".join(names), Path(*names)
        assert (place.name, place.stem, place.suffix) == (path.name, path.stem, path.suffix)
        assert place == place.parent / place.name == locate(str(place)) == pickle.loads(pickle.dumps(place))
        assert name_in(root, place) == path.as_posix()
        assert is_under(place, root)
        assert not is_under(root, place)
        assert not is_under(place, Path())
