"""What the two tasks of influence share: the cut-off year, and citation graphs as their official files hold them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from oag.benchmarks.files import Account
from oag.benchmarks.reading import Id, Row, objects, parsed, shaped
from oag.benchmarks.tasks.common.papers import paper_of
from oag.graph.lake.locations import Location

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

TITLE = "Influence prediction"


def set_years(shop: "Workshop") -> tuple[int, int]:
    """Give the workshop `@cutoff` and `@end`. The last hundredth of the citations is passed over: some are misdated."""
    shop.need("cites", "the graph has no dated citations")
    horizon, cutoff = shop.settings.horizon, shop.settings.cutoff
    if not cutoff:
        cutoff = shop.table("SELECT int(percentile(year, 0.99)) FROM @cites")[0][0].as_py() - horizon
    shop.values |= {"cutoff": cutoff, "end": cutoff + horizon}
    return cutoff, cutoff + horizon


def citing_papers(account: Account, file: Location) -> Iterator[Row]:
    """Each with its `references` and `author_ids`, from AMiner's JSON. Totals and awards are not read."""

    def read(text: str) -> Row:
        record = shaped(parsed(text), Row)
        people = [one for one in shaped(record.get("authors") or [], list) if isinstance(one, dict)]
        named = record | {"authors": [{"name": one.get("dblp_name")} | one for one in people]}
        paper = paper_of(record.get("id", record.get("_id", record.get("doi"))), {"venue": record.get("track")} | named)
        ids = [str(key) for one in people if (key := one.get("_id", one.get("id")))]
        return paper | {"references": shaped(record.get("references") or [], list[Id]), "author_ids": ids}

    return account.each(file, objects(file), read)
