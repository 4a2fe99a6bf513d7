"""Member names must stay equal to those that release 8b17508 computed with these Spark expressions."""

import unicodedata
from random import Random

import pyarrow as pa
from pyspark.sql import Window
from pyspark.sql import functions as F

from oag.etl.mentions import BYLINE_COLUMNS, named_mentions
from oag.etl.records import RECORDS
from tests.frames import frame

PLAIN = {
    letter: base
    for letter in map(chr, (*range(0xE0, 0x250), *range(0x1E00, 0x1F00)))
    if letter.islower() and (base := unicodedata.normalize("NFD", letter)[0]).isascii()
} | dict(zip("øłđðıħ", "olddih", strict=True))


def test_members_are_named_as_in_the_first_format(spark):
    random = Random(0)
    parts = [*"AbÉeİıØßẞǅ王.-'’ 3²😀", "e\u0301", " Wang", " Wang", "ΟΔΟΣ ", "Дж", "कि", " "]
    rows = [
        {
            "record": number,
            "source": "mag",
            "source_id": str(number),
            "authors": [
                {"position": i, "name": "".join(random.choices(parts, k=random.randint(1, 4)))} for i in range(1, 20)
            ],
        }
        for number in range(300)
    ]
    mentions = frame(spark, RECORDS, rows).select("record", F.inline("authors"))
    plain = F.translate(F.lower("name"), "".join(PLAIN), "".join(PLAIN.values()))
    words = F.regexp_extract_all(F.regexp_replace(plain, "[\u0300-\u036f]", ""), F.lit(r"[\p{L}\p{N}]+"), 0)
    short = F.concat_ws(" ", F.substring(F.get(words, 0), 1, 1), F.try_element_at(words, F.lit(-1)))
    number = F.row_number().over(Window.partitionBy("record", short).orderBy("name", "position"))
    member = F.format_string("mag:%d#%s", "record", F.hex(F.xxhash64(short, number)))
    expected = mentions.select("record", "position", member).collect()
    actual = named_mentions(pa.Table.from_pylist(rows, RECORDS.arrow).select(BYLINE_COLUMNS))
    assert list(zip(*actual.select(["record", "position", "member"]).to_pydict().values(), strict=True)) == sorted(
        expected
    )
