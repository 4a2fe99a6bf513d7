"""The merge stage, which turns the linker's clusters into the tables of a snapshot, with stable ids.

One linked record takes this path. `stage.merge` runs the first five steps.

1. `stage._read_inputs` joins the record with the keys of its paper and family clusters, and each of its mentions with
   the key of its author cluster. These keys change from run to run.
2. `members.all_members` lists the record under its *member name*, such as `mag:1234`, which is the same in every run.
3. `ids.assign_ids` looks that name up in the parent snapshot's id registry (`registry`). The record's cluster inherits
   an id from its members or gets a new one, and so does its family, which also gets a split.
4. `papers.canonical_values` chooses each value of the paper from the cluster's records. `authors`, `venues`,
   `institutions`, `fields` and `funders` build the other entity tables, `authorships` merges the author lists, and
   `edges` replaces the sources' ids by the graph's. `set_values` puts in the values that corrections set.
5. The tables and the new registry are written to the snapshot's folder. The record is now a row of `paper_sources`,
   which points to a row of `papers`. `metrics.write_metrics` then adds citation counts and the other metrics, and
   `changes.write_changes` lists the entities that differ from the parent's.
6. The check stage, `oag.quality.stage.check_snapshot`, runs the gates on those tables, and stops the run if one fails.
7. `oag.graph.publish.publish` writes `oag.duckdb` and the manifest, and makes the snapshot current.
8. `oag.graph.shards.ego_networks.write_ego_networks` writes the paper and its neighbours as one row of a shard, in the
   folder of its split. A family gets one row, and only if it has an author with at least `shards.min_papers` papers.

`institution_ids` and `withdrawn` extend the registry before step 3, after a change of the linker or a rollback.
`exposure` records which texts a model may have been trained on. `outputs` declares the registry's tables.

An *item* is the linker's row for one source id or one name of a venue or an institution.
"""
