"""A synthetic snapshot, written without Spark, and a model for it. A paper's topic determines all its entities."""

from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.graph.schema.tables import TABLES
from oag.training.model.layers import ModelConfig
from oag.training.model.model import OagBert
from oag.training.model.papers import Paper
from oag.training.model.storage import save
from oag.training.model.vocabulary import train_tokenizer
from tests.training.corpus import TOPICS

VENUES, WORDS = list(TOPICS), [words.split() for words in TOPICS.values()]
FIELDS = ["Graph query", "Laser", "Soil and root clay"]
GIVEN_NAMES, SURNAMES = ["Ada", "Ann", "Aino"], ["Tamm", "Müller", "Okafor", "Sato", "Reyes", "Novak"]
PAPERS = 360
VENUE, FIELD, PLACE, AUTHOR = 1000, 2000, 3000, 4000
"""The first id of each kind of entity."""


def title(topic, random):
    return " ".join(random.choices(WORDS[topic], k=6))


def tables():
    """Return the snapshot's rows by table. Paper n has topic n % 3, is `train` if n > 300, and every tenth has no
    field.
    """
    random, rows = Random(0), {name: [] for name in TABLES}
    for topic in range(3):
        rows["venues"].append({"venue_id": VENUE + topic, "name": VENUES[topic]})
        rows["fields"].append({"field_id": FIELD + topic, "name": FIELDS[topic], "level": 0})
        rows["affiliations"].append({"affiliation_id": PLACE + topic, "name": f"{WORDS[topic][0]} Institute, North"})
        for i, surname in enumerate(SURNAMES):
            rows["authors"].append({"author_id": AUTHOR + 10 * topic + i, "name": f"{GIVEN_NAMES[topic]} {surname}"})
    for number in range(1, PAPERS + 1):
        topic, ids = number % 3, {"paper_id": number}
        paper = {"family_id": number, "split": "train" if number > 300 else "holdout", "title": title(topic, random)}
        abstract = title(topic, random) if number % 2 else None
        rows["papers"].append(ids | paper | {"abstract": abstract, "year": 2020, "venue_id": VENUE + topic})
        rows["paper_fields"] += [ids | {"field_id": FIELD + topic}] * bool(number % 10)
        rows["citations"] += [{"citing_id": number, "cited_id": number - 3}] * (number > 3)
        record = {"source": "mag", "source_id": str(number)}
        rows["paper_sources"].append(ids | record)
        first = 2 * random.randrange(3)  # People write in fixed pairs.
        for position, i in enumerate((first, first + 1), 1):
            authorship = {"position": position, "author_id": AUTHOR + 10 * topic + i}
            rows["authorships"].append(ids | authorship | {"affiliation_ids": [PLACE + topic]})
            rows["mentions"].append(record | authorship | {"raw_name": f"{SURNAMES[i]}, A."})
    return rows


def write_tables(snapshot, rows):
    for name, table in TABLES.items():
        snapshot.table(name).mkdir(parents=True)
        schema = pa.schema([(column.name, column.type) for column in table.columns])
        pq.write_table(pa.Table.from_pylist(rows[name], schema), snapshot.table(name) / "part.parquet")


def write_lake(folder, rows):
    lake = Lake.at(folder)
    write_tables(snapshot := lake.snapshot("one"), rows)
    write_manifest(snapshot.path / MANIFEST, {"parent": None})
    lake.set_current("one")
    return folder


def write_model(folder):
    """Write a model with random weights, which are large enough for every token and position to affect its output."""
    texts = [*TOPICS.values(), *VENUES, *FIELDS, *GIVEN_NAMES, *SURNAMES]
    tokenizer = train_tokenizer([Paper(text, {}) for text in texts * 2], 330)
    torch.manual_seed(0)
    model = OagBert(ModelConfig(tokenizer.get_vocab_size(), 32, 2, 2, 64, 64))
    with torch.no_grad():
        for name, table in model.embeddings.named_parameters():
            table *= 1 if name.startswith("norm") else 0.5 if name.startswith("tokens") else 0.1
    save(model, tokenizer, folder)
    return folder
