import pyarrow as pa

from oag.etl.corrections.fingerprint import Trait
from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.folding import fold
from oag.etl.purge.tables import _purge_rows
from oag.graph.schema.tables import AUTHORS


def test_a_removed_institution_is_no_longer_where_an_author_works():
    employers = ["ACME Institute", "Tartu University", None]
    rows = [{"author_id": n, "name": "A. Tamm", "n_papers": 1, "affiliation": text} for n, text in enumerate(employers)]
    plan = {"ids": {}, "rows": {"n_papers": []}}
    digests = frozenset([stable_hash(Trait.RAW_NAME, fold("Acme Institute"))])
    purged = _purge_rows(AUTHORS, plan, digests, pa.Table.from_pylist(rows, AUTHORS.arrow))
    assert purged["affiliation"].to_pylist() == [None, "Tartu University", None]
