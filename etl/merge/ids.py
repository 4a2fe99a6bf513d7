"""Assign stable ids to the clusters of every kind.

A *member* is something that the linker clusters, such as a record or a mention, under a name that is the same in every
build. The id registry stores each member's *claims*: the ids that it has or once had.

Each id has at most one *heir*, which is the cluster with the most members that claim it. A cluster takes the best of
the ids that it is heir to, and the others redirect to that id. A cluster that is heir to no id gets a new one. An id
from a snapshot that was rolled back redirects to its heir, but is never live again.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa

from oag.errors import OagError
from oag.etl.merge.outputs import FORMER, HELD, LAST, WITHDRAWN
from oag.etl.merge.registry import Registry
from oag.etl.merge.settings import MergeSettings
from oag.graph.flows.files import Stored, checkpoint
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import MAX_ID, SPLITS

BUCKET_BITS = 10
"""New clusters are numbered in parallel, in 2 ** BUCKET_BITS buckets."""


@dataclass(frozen=True)
class Assignment:
    """The ids of this build's clusters, and the registry for the next build."""

    entities: Stored
    """`kind, cluster, id` for each cluster, and the `split` of each family."""
    registry: Registry
    counts: Counter[tuple[str, str]]
    """The number of clusters of each kind whose id was `kept` from the parent, `regained` from before, or `new`."""


def assign_ids(
    members: Flow, removed: pa.Table, old: Registry, first_free_id: int, settings: MergeSettings, scratch: Location
) -> Assignment:
    """Give each cluster a stable id: one that its members had before, or else a new one. Build the next registry too.

    A member is the stable name of a record, a mention or the like, such as `mag:1234`. `members` has the columns
    `kind, member, cluster, weight`, and `removed` has `kind, member` of those that were taken down. `old` is the
    parent's registry.
    """
    # A claimant is a member together with one of its claims.
    claimants = checkpoint(_join_claims(members, old.claims), scratch / "claimants")
    heirs = checkpoint(_find_heirs(claimants), scratch / "heirs")
    clusters = checkpoint(_inherit_ids(claimants, heirs, settings), scratch / "clusters")

    counts: Counter[tuple[str, str]] = Counter()
    bucket_sizes = [0] * 2**BUCKET_BITS
    groups = ("kind", "origin", "bucket")
    for kind, origin, bucket, count in clusters.select(*groups).with_columns(n="1").totals(*groups):
        counts[kind, origin] += count
        if bucket is not None:
            bucket_sizes[bucket] += count
    # Each bucket of new clusters gets a range of ids.
    *starts, next_id = accumulate(bucket_sizes, initial=max(first_free_id, old.next_id))
    if next_id - 1 > MAX_ID:
        raise OagError(f"there are not enough ids left: the highest possible id is {MAX_ID}")
    entities = checkpoint(_number_new_clusters(clusters, starts), scratch / "entities")

    # `target` is the live id to which each inherited `id` now leads.
    targets = cogroup("cluster", heirs=heirs.select("kind", "cluster", "id"), entities=entities).sql(
        "SELECT kind, cluster, heirs.id, entities.id AS target FROM entities JOIN heirs USING (kind, cluster)"
    )
    targets = checkpoint(targets, scratch / "targets")
    new = Registry(_next_claims(claimants, entities, targets), _next_retired(old, targets, removed), next_id)
    return Assignment(entities, new, counts)


def _join_claims(members: Flow, claims: Flow) -> Flow:
    """Join each record, mention or name (member) with the ids that the registry says it has or had (claims).

    A member that has left the dumps has no `cluster`, and a new one has no `id`.
    """
    if not claims.rows:
        return members.with_columns(id="NULL::BIGINT", standing="NULL::TEXT", split="NULL::TEXT")
    return cogroup("member", members=members, claims=claims).sql(f"""
        FROM members FULL JOIN (FROM claims WHERE standing != '{WITHDRAWN}') USING (kind, member)
        UNION ALL
        FROM members RIGHT JOIN (FROM claims WHERE standing = '{WITHDRAWN}') USING (kind, member)
    """)


def _find_heirs(claimants: Stored) -> Flow:
    """Choose for each old id the cluster that may inherit it: the one with most of the records or mentions that had it.

    `total` is the weight of the heir's members that claim the id. `n_held` and `n_last` count only the claims with
    the standing `held` or `last` (see `outputs.CLAIMS`).
    """
    votes = claimants.drop("split").where("cluster IS NOT NULL AND id IS NOT NULL").repartition("cluster").sql(f"""
        SELECT
            kind, cluster, id, min(member) AS first_member, sum(weight)::BIGINT AS total,
            sum(IF(standing = '{HELD}', weight, 0))::BIGINT AS n_held,
            sum(IF(standing = '{LAST}', weight, 0))::BIGINT AS n_last,
            bool_or(standing = '{WITHDRAWN}') AS is_withdrawn,
            (count_if(n_held = 0 AND NOT is_withdrawn) OVER (PARTITION BY kind, cluster))::BIGINT AS fallbacks
        FROM piece GROUP BY kind, cluster, id
    """)  # fmt: skip
    # `fallbacks` counts a cluster's other ids that it could go back to. When a cluster splits into equal parts, the
    # part that has such an id gives way, so that the split exactly undoes an earlier merge.
    return votes.repartition("id").sql("""
        SELECT * EXCLUDE (first_member, fallbacks) FROM piece
        QUALIFY row_number() OVER (PARTITION BY id ORDER BY n_held DESC, total DESC, fallbacks, first_member) = 1
    """)


def _inherit_ids(claimants: Stored, heirs: Stored, settings: MergeSettings) -> Flow:
    """Return each cluster with the id that it inherits, and each family with its split.

    A new cluster has no id yet. It has a `hash` and a `bucket` that decide its order among the new clusters, so that an
    id reveals nothing about source, year or split. A family inherits the most exposed split of its members: `train`
    wins over `valid`, and `valid` over `holdout`.
    """
    present = claimants.select("kind", "cluster", "member", "split").where("cluster IS NOT NULL")
    # A new family draws its split with a number in [0, 1), from the top 53 bits of a hash.
    draw = f"(xxh64(first_member, xxh64('split')) >> 11 & {2**53 - 1}) / {2**53}"
    drawn_split = f"""CASE
        WHEN {draw} < {settings.holdout!r}::DOUBLE THEN 'holdout'
        WHEN {draw} < {settings.holdout + settings.valid!r}::DOUBLE THEN 'valid'
        ELSE 'train'
    END"""
    return cogroup("cluster", present=present, heirs=heirs).sql(f"""
        WITH clusters AS (
            SELECT kind, cluster, min(member) AS first_member, min(list_position({list(SPLITS)}, split)) AS exposure
            FROM present GROUP BY ALL
        ),
        inherited AS (
            FROM heirs WHERE NOT is_withdrawn
            QUALIFY row_number() OVER (PARTITION BY kind, cluster ORDER BY n_held DESC, n_last DESC, total DESC, id) = 1
        )
        SELECT *, (hash >> {64 - BUCKET_BITS} & {2**BUCKET_BITS - 1})::INT AS bucket FROM (
            SELECT
                kind, cluster, id, first_member,
                IF(kind = 'family', coalesce({list(SPLITS)}[exposure], {drawn_split}), NULL) AS split,
                CASE WHEN id IS NULL THEN 'new' WHEN n_held > 0 THEN 'kept' ELSE 'regained' END AS origin,
                IF(id IS NULL, xxh64(first_member, xxh64(kind, xxh64('order'))), NULL) AS hash
            FROM clusters LEFT JOIN inherited USING (kind, cluster)
        )
    """)


def _number_new_clusters(clusters: Stored, starts: list[int]) -> Flow:
    """Give consecutive ids to the new clusters, and return all clusters.

    Each bucket counts from its own start, so no single task has to sort them all.
    """
    numbered = clusters.where("id IS NULL").repartition("bucket").sql(
        """
        SELECT kind, cluster, split,
            start + row_number() OVER (PARTITION BY bucket ORDER BY hash, kind, first_member) - 1 AS id
        FROM piece JOIN starts USING (bucket)
        """,
        starts=pa.table({"bucket": range(len(starts)), "start": starts}),
    )  # fmt: skip
    return numbered + clusters.select("kind", "cluster", "id", "split").where("id IS NOT NULL")


def _next_claims(claimants: Stored, entities: Flow, targets: Flow) -> Flow:
    """Return the next registry's `CLAIMS`: the ids that each record, mention or name (member) has or once had.

    A present member holds its cluster's id, and keeps a `former` claim to each of its old ids that now redirects there.
    An absent member keeps its claims, with `held` changed to `last`.

    `claimants` joins the members to their old claims, `entities` gives each cluster's id, and `targets` maps each
    inherited id to the live one.
    """
    is_present = f"cluster IS NOT NULL AND standing IS DISTINCT FROM '{WITHDRAWN}'"
    present = claimants.drop("weight", "split").where(is_present)
    # Each member has exactly one row whose standing is not `former`, and that row becomes its `held` claim.
    claimed = cogroup("cluster", present=present, entities=entities, targets=targets).sql(f"""
        SELECT kind, member, entities.id, '{HELD}' AS standing, split
        FROM present JOIN entities USING (kind, cluster) WHERE present.standing IS DISTINCT FROM '{FORMER}'
        UNION ALL
        SELECT kind, member, id, '{FORMER}', NULL
        FROM present SEMI JOIN (FROM targets WHERE id != target) USING (kind, cluster, id)
    """)
    others = claimants.where(f"cluster IS NULL OR standing = '{WITHDRAWN}'")
    return claimed + others.with_columns(standing=f"IF(standing = '{HELD}', '{LAST}', standing)")


def removed_ids(claims: Flow, removed: pa.Table) -> Flow:
    """Look up in the id registry (`claims`) the ids of the records, mentions and names that were taken down.

    A `name:` member may end in `#` and a number, which distinguishes items with the same name. The suffix is ignored.
    """
    unnumbered = claims.with_columns(member="IF(starts_with(member, 'name:'), split_part(member, '#', 1), member)")
    query = f"SELECT DISTINCT id FROM piece SEMI JOIN removed USING (kind, member) WHERE standing != '{FORMER}'"
    return unnumbered.sql(query, removed=removed)


def _next_retired(old: Registry, targets: Stored, removed: pa.Table) -> Flow:
    """Return the redirects for the new registry: every id that was ever used and is not live.

    An id redirects to where its members went. If none is left, it follows the id that it redirected to before.
    """
    claims, next_hop = old.claims, targets.select("id", "target")
    live = claims.select("kind", "id", "standing").sql(f"SELECT DISTINCT kind, id FROM piece WHERE standing = '{HELD}'")
    unused = cogroup("id", live=live, retired=old.retired.with_columns(id="old_id"), targets=next_hop).sql("""
        SELECT id AS old_id, coalesce(new_id, id) AS followed_id, target, reason, kind, was_live
        FROM (
            SELECT DISTINCT kind, id, true AS was_live FROM live
            UNION ALL BY NAME SELECT kind, id, false AS was_live, new_id, reason FROM retired
        )
        LEFT JOIN targets USING (id) WHERE target IS DISTINCT FROM id
    """)
    taken_down = removed_ids(claims, removed)
    return cogroup("id", unused=unused.with_columns(id="followed_id"), next_hop=next_hop, taken_down=taken_down).sql("""
        SELECT old_id, coalesce(unused.target, next_hop.target) AS new_id, kind, was_live, CASE
            WHEN new_id IS NOT NULL THEN 'merged'
            WHEN id IN (FROM taken_down) OR unused.reason = 'removed' THEN 'removed'
            ELSE 'deleted'
        END AS reason
        FROM unused LEFT JOIN next_hop USING (id)
    """)
