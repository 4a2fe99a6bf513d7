"""`oag explain`: say why a snapshot joined or separated items, from its `evidence/` folder and without Spark.

An *item* is what the linker compares: a record, an author of a paper, or a name of a venue or an institution. A
*cluster* is the items of one entity. `oag.etl.link.linker` defines vetoes and marks, which keep items apart.
"""
