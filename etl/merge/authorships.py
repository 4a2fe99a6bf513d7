"""Build each paper's author list from the mentions of all its records.

A mention's `slot` is its position in the paper's merged author list.
"""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from oag.etl.kernels.columns import build_lists, is_run_start
from oag.etl.records import Records
from oag.graph.schema.tables import AUTHORSHIPS, LONG
from oag.graph.spark.kernels import map_groups

_NO_INSTITUTION = -1
_AUTHORSHIP = pa.struct(list(AUTHORSHIPS.arrow)[1:])
_AUTHOR_LIST = pa.schema([("paper", LONG), ("authorships", pa.list_(_AUTHORSHIP))])


def authorship_table(
    records: Records, slots: DataFrame, affiliations: DataFrame, paper_ids: DataFrame, author_ids: DataFrame
) -> DataFrame:
    """Return the sorted `authorships` table: each position in each author list, with the institutions of any source.

    `slots` is the linker's `AUTHOR_CLUSTERS`, and `affiliations` has `record, position, affiliation_id`. `paper_ids`
    and `author_ids` map clusters to ids.
    """
    authors = records.select("record", "authors.position", "authors.is_corresponding")
    roles = authors.selectExpr("record", "inline(authors)").where("is_corresponding IS NOT NULL")
    mentions = slots.join(roles, ["record", "position"], "left").join(affiliations, ["record", "position"], "left")
    mentions = mentions.join(author_ids, "author").select(
        "paper", "slot", "author_id", "affiliation_id", "is_corresponding"
    )
    author_lists = map_groups(mentions, "paper", _merge_slots, _AUTHOR_LIST)
    return author_lists.join(paper_ids, "paper").sort("paper_id").selectExpr("paper_id", "inline(authorships)")


def _merge_slots(mentions: pa.Table) -> pa.Table:
    """Return an `_AUTHOR_LIST` row for each paper, from a row for each of its mentions and their institutions."""
    paper, slot = mentions["paper"].to_numpy(), mentions["slot"].to_numpy()
    institution = mentions["affiliation_id"].fill_null(_NO_INSTITUTION).to_numpy()
    order = np.lexsort((institution, slot, paper))
    paper, slot, institution = paper[order], slot[order], institution[order]
    starts_slot = is_run_start(paper) | is_run_start(slot)
    starts = np.flatnonzero(starts_slot)
    author_ids = np.minimum.reduceat(mentions["author_id"].to_numpy()[order], starts)
    role = np.maximum.reduceat(mentions["is_corresponding"].cast(pa.int8()).fill_null(-1).to_numpy()[order], starts)
    is_corresponding = pa.array(role > 0, mask=role < 0)

    is_listed = (starts_slot | is_run_start(institution)) & (institution != _NO_INSTITUTION)
    offsets = np.searchsorted(np.flatnonzero(is_listed), np.append(starts, len(order)))
    institutions = pa.ListArray.from_arrays(offsets, institution[is_listed], mask=pa.array(np.diff(offsets) == 0))
    authorships = pa.StructArray.from_arrays(
        [slot[starts], author_ids, institutions, is_corresponding], fields=list(_AUTHORSHIP)
    )

    starts_paper = is_run_start(paper[starts])
    papers = paper[starts][starts_paper]
    return pa.table([papers, build_lists(np.cumsum(starts_paper) - 1, authorships, len(papers))], _AUTHOR_LIST)
