import pytest

from oag.errors import InputError
from oag.etl.corrections.fingerprint import Fingerprint, Trait, quote_digest
from oag.etl.corrections.lines import Correction, Side
from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.names import parse_name
from oag.etl.takedowns.papers import snapshot_matches
from oag.etl.takedowns.records import COMPARED_COLUMNS, Record, Title, short_name
from oag.graph.lake.layout import MANIFEST
from oag.labelling.items import Item, Quotes
from oag.labelling.purging import find_remains, purge
from oag.labelling.takedowns import find_taken_down
from tests.oag.labelling import world

ADA_SATO = [stable_hash(Trait.SHORT_NAME, short_name(parse_name("Ada Sato"))), stable_hash(Trait.GIVEN_NAME, "ada")]
# Each is a kind, the graph ids and the digests of a takedown, and a text that it removes. A takedown with only digests
# is of an entity that was merged into another after the batches were drawn.
TAKEDOWNS = [
    ("paper", [116], [], "things</b> 116"),
    ("paper", [], [Side("dblp", "116").digest], "things</b> 116"),
    ("author", [world.COAUTHOR + 11], [], "Friend11"),
    ("author", [], [Side(s, str(p), 2).digest for s in ("mag", "dblp") for p in range(111, 117)], "Friend11"),
    ("venue", [world.VENUE + 1], [], "Soil Biol"),
    ("venue", [], [Side(text="soil biology letters").digest], "Soil Biol"),
    ("affiliation", [world.PLACE + 11], [], "Place11"),
    ("affiliation", [], [Side(text="Place11 Institute").digest], "Place11"),
    ("author", [], ADA_SATO, "Sato is a"),
    (
        "affiliation",
        [],
        [quote_digest("North University"), stable_hash(Trait.RAW_NAME, "north university")],
        "North University",
    ),
]


@pytest.mark.parametrize(("kind", "graph_ids", "digests", "text"), TAKEDOWNS)
def test_an_item_that_quotes_a_subject_is_hidden_at_once_and_then_purged(store, ids, kind, graph_ids, digests, text):
    def shown():
        return [str(question) for batch in ids.values() for question in store.questions(batch)]

    def is_stored():
        return any(text in file.read_text() for file in store.lake.labels.rglob("*.json*"))

    before = shown()
    line = world.take_down(store.lake, kind, graph_ids, digests)
    after = shown()
    assert text in str(before) and text not in str(after)
    assert len(after) > len(before) / 2 and is_stored()
    assert {tuple(remains.takedowns) for remains in find_remains(store.lake, [line])} == {(line,)}
    purge(store.lake, [line])
    assert not is_stored() and find_remains(store.lake, [line]) == [] and shown() == after


def test_a_purge_deletes_only_the_sets_that_have_the_subject(store, ids):
    batch = ids["source-papers"]
    doomed, other, *_ = store.questions(batch)
    store.answer(batch, other.key, "Ann", ["0"])
    clean = store.export(batch)
    store.answer(batch, doomed.key, "Ann", ["0"])
    finished = store.export(batch)
    store.answer(batch, doomed.key, "Ann", ["1"])
    ((unfinished := store.export(batch)) / MANIFEST).unlink()

    line = world.take_down(store.lake, "paper", [doomed.options[3].line.entity_id])
    with pytest.raises(InputError, match="taken down"):
        store.answer(batch, doomed.key, "Bo", [])
    later = store.export(batch)
    purge(store.lake, [line])
    assert [folder.exists() for folder in (clean, later, finished, unfinished)] == [True, True, False, False]
    assert '"items taken down": 1' in (later / MANIFEST).read_text()
    assert store.answers(batch, "Ann") == {other.key: ["0"]}


def test_a_biography_goes_for_a_whole_title_and_not_for_a_few_of_its_words():
    row = dict.fromkeys(COMPARED_COLUMNS) | {"source": "mag", "source_id": "1", "paper_id": 1}
    title = Title("on the theory of slow graphs", "", "", None, [], False)
    [match] = snapshot_matches(Fingerprint(ids=frozenset({1})), Record(row, title))
    line = Correction("remove", "paper", Side(id=1), None, 2, fingerprint=Fingerprint(frozenset(match.new_digests)))
    texts = {"whole": "She wrote “On the Theory of Slow Graphs” in 2001.", "part": "She works on the theory of sets."}
    items = [Item(key, {}, Quotes(text=text)) for key, text in texts.items()]
    assert find_taken_down(items, [line]) == {"whole": {line}}
