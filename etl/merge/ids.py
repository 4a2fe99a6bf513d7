"""Lasting ids for clusters of every kind, by one rule.

Each id ever given has at most one *heir*: the cluster with most of the members that have a claim to it. A cluster
takes the best of the ids that it is heir to, and the others redirect to it. A cluster that is heir to none is new.
The id of a withdrawn snapshot has an heir to redirect to, but is never taken.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa

from oag.errors import OagError
from oag.etl.merge.outputs import FORMER, HELD, LAST, WITHDRAWN
from oag.etl.merge.registry import Registry
from oag.etl.merge.settings import MergeSettings
from oag.graph.flows.files import Stored, keep
from oag.graph.flows.flow import Flow, meet
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import MAX_ID, SPLITS

BUCKET_BITS = 10


@dataclass(frozen=True)
class Assignment:
    entities: Stored
    """`kind, cluster, id`, and for a family its `split`."""
    registry: Registry
    counts: Counter[tuple[str, str]]
    """Clusters by kind and by how they came by their ids: `kept`, `regained` or `new`."""


def assign(
    members: Flow,
    removed: pa.Table,
    before: Registry,
    first_free_id: int,
    settings: MergeSettings,
    scratch: Location,
) -> Assignment:
    """Give ids to `members` (`kind, member, cluster, weight`). `removed` (`kind, member`) were taken down."""
    seen = keep(_with_claims(members, before.claims), scratch / "seen")
    heirs = keep(_heirs(seen), scratch / "heirs")
    clusters = keep(_clusters(seen, heirs, settings), scratch / "clusters")

    counts: Counter[tuple[str, str]] = Counter()
    sizes = [0] * 2**BUCKET_BITS
    sorts = ("kind", "origin", "bucket")
    for kind, origin, bucket, count in clusters.select(*sorts).with_columns(n="1").totals(*sorts):
        counts[kind, origin] += count
        if bucket is not None:
            sizes[bucket] += count
    *starts, next_id = accumulate(sizes, initial=max(first_free_id, before.next_id))
    if next_id - 1 > MAX_ID:
        raise OagError(f"ids would pass {MAX_ID}")
    entities = keep(_numbered(clusters, starts), scratch / "entities")

    targets = meet("cluster", heirs=heirs.select("kind", "cluster", "id"), entities=entities).sql(
        "SELECT kind, cluster, heirs.id, entities.id AS target FROM entities JOIN heirs USING (kind, cluster)"
    )
    targets = keep(targets, scratch / "targets")
    after = Registry(_claims(seen, entities, targets), _retired(before, targets, removed), next_id)
    return Assignment(entities, after, counts)


def _with_claims(members: Flow, claims: Flow) -> Flow:
    """A member that is absent has no `cluster`, and one that is new no `id`."""
    if not claims.rows:
        return members.with_columns(id="NULL::BIGINT", standing="NULL::TEXT", split="NULL::TEXT")
    return meet("member", members=members, claims=claims).sql(f"""
        FROM members FULL JOIN (FROM claims WHERE standing != '{WITHDRAWN}') USING (kind, member)
        UNION ALL
        FROM members RIGHT JOIN (FROM claims WHERE standing = '{WITHDRAWN}') USING (kind, member)
    """)


def _heirs(seen: Stored) -> Flow:
    """For each id that a present member has a claim to, the cluster that inherits it."""
    votes = seen.drop("split").where("cluster IS NOT NULL AND id IS NOT NULL").by("cluster").sql(f"""
        SELECT
            kind, cluster, id, min(member) AS first, sum(weight)::BIGINT AS total,
            sum(IF(standing = '{HELD}', weight, 0))::BIGINT AS held,
            sum(IF(standing = '{LAST}', weight, 0))::BIGINT AS last,
            bool_or(standing = '{WITHDRAWN}') AS is_withdrawn,
            (count_if(held = 0 AND NOT is_withdrawn) OVER (PARTITION BY kind, cluster))::BIGINT AS fallbacks
        FROM piece GROUP BY kind, cluster, id
    """)  # fmt: skip
    # Of two equal parts, the one with a former id to go back to gives way, which undoes a merge exactly.
    return votes.by("id").sql("""
        SELECT * EXCLUDE (first, fallbacks) FROM piece
        QUALIFY row_number() OVER (PARTITION BY id ORDER BY held DESC, total DESC, fallbacks, first) = 1
    """)


def _clusters(seen: Stored, heirs: Stored, settings: MergeSettings) -> Flow:
    """Each cluster with its split, and with the id that it inherits or else its place among the new.

    That place is a hash, so that an id gives away neither source, year nor split.
    """
    present = seen.select("kind", "cluster", "member", "split").where("cluster IS NOT NULL")
    lot = f"(xxh64(first, xxh64('split')) >> 11 & {2**53 - 1}) / {2**53}"
    drawn = f"""CASE
        WHEN {lot} < {settings.holdout!r}::DOUBLE THEN 'holdout'
        WHEN {lot} < {settings.holdout + settings.valid!r}::DOUBLE THEN 'valid'
        ELSE 'train'
    END"""
    return meet("cluster", present=present, heirs=heirs).sql(f"""
        WITH clusters AS (
            SELECT kind, cluster, min(member) AS first, min(list_position({list(SPLITS)}, split)) AS exposure
            FROM present GROUP BY ALL
        ),
        inherited AS (
            FROM heirs WHERE NOT is_withdrawn
            QUALIFY row_number() OVER (PARTITION BY kind, cluster ORDER BY held DESC, last DESC, total DESC, id) = 1
        )
        SELECT *, (hash >> {64 - BUCKET_BITS} & {2**BUCKET_BITS - 1})::INT AS bucket FROM (
            SELECT
                kind, cluster, id, first,
                IF(kind = 'family', coalesce({list(SPLITS)}[exposure], {drawn}), NULL) AS split,
                CASE WHEN id IS NULL THEN 'new' WHEN held > 0 THEN 'kept' ELSE 'regained' END AS origin,
                IF(id IS NULL, xxh64(first, xxh64(kind, xxh64('order'))), NULL) AS hash
            FROM clusters LEFT JOIN inherited USING (kind, cluster)
        )
    """)


def _numbered(clusters: Stored, starts: list[int]) -> Flow:
    """Number the new clusters without a gap. Each bucket counts from its own start, so no one task sees them all."""
    numbered = clusters.where("id IS NULL").by("bucket").sql(
        """
        SELECT kind, cluster, split,
            start + row_number() OVER (PARTITION BY bucket ORDER BY hash, kind, first) - 1 AS id
        FROM piece JOIN starts USING (bucket)
        """,
        starts=pa.table({"bucket": range(len(starts)), "start": starts}),
    )  # fmt: skip
    return numbered + clusters.select("kind", "cluster", "id", "split").where("id IS NOT NULL")


def _claims(seen: Stored, entities: Flow, targets: Flow) -> Flow:
    """A present member holds its cluster's id, and keeps a claim to those of its old ids that now redirect there."""
    present = seen.drop("weight", "split").where(f"cluster IS NOT NULL AND standing IS DISTINCT FROM '{WITHDRAWN}'")
    # A member has one row that is not of a former id.
    claimed = meet("cluster", present=present, entities=entities, targets=targets).sql(f"""
        SELECT kind, member, entities.id, '{HELD}' AS standing, split
        FROM present JOIN entities USING (kind, cluster) WHERE present.standing IS DISTINCT FROM '{FORMER}'
        UNION ALL
        SELECT kind, member, id, '{FORMER}', NULL
        FROM present SEMI JOIN (FROM targets WHERE id != target) USING (kind, cluster, id)
    """)
    others = seen.where(f"cluster IS NULL OR standing = '{WITHDRAWN}'")
    return claimed + others.with_columns(standing=f"IF(standing = '{HELD}', '{LAST}', standing)")


def removed_ids(claims: Flow, removed: pa.Table) -> Flow:
    """The ids of the members that were taken down. After a name, `#` only tells its namesakes apart."""
    named = claims.with_columns(member="IF(starts_with(member, 'name:'), split_part(member, '#', 1), member)")
    return named.sql(
        f"SELECT DISTINCT id FROM piece SEMI JOIN removed USING (kind, member) WHERE standing != '{FORMER}'",
        removed=removed,
    )


def _retired(before: Registry, targets: Stored, removed: pa.Table) -> Flow:
    """An id goes where its members went. With none left, it shares the fate of the id that it redirected to."""
    claims, onward = before.claims, targets.select("id", "target")
    live = claims.select("kind", "id", "standing").sql(f"SELECT DISTINCT kind, id FROM piece WHERE standing = '{HELD}'")
    unused = meet("id", live=live, retired=before.retired.with_columns(id="old_id"), targets=onward).sql("""
        SELECT id AS old_id, coalesce(new_id, id) AS via, target, reason, kind, was_live
        FROM (
            SELECT DISTINCT kind, id, true AS was_live FROM live
            UNION ALL BY NAME SELECT kind, id, false AS was_live, new_id, reason FROM retired
        )
        LEFT JOIN targets USING (id) WHERE target IS DISTINCT FROM id
    """)
    taken_down = removed_ids(claims, removed)
    return meet("id", unused=unused.with_columns(id="via"), onward=onward, taken_down=taken_down).sql("""
        SELECT old_id, coalesce(unused.target, onward.target) AS new_id, kind, was_live, CASE
            WHEN new_id IS NOT NULL THEN 'merged'
            WHEN id IN (FROM taken_down) OR unused.reason = 'removed' THEN 'removed'
            ELSE 'deleted'
        END AS reason
        FROM unused LEFT JOIN onward USING (id)
    """)
