"""Corrections: the lines with which a curator overrides the linker, and which every later run applies.

One line, such as `same,paper,mag:1,dblp:x`, takes this path. `lines` declares its types and defines its terms.

1. `reading` parses it from the user's CSV file.
2. `in_force` adds it to the lines that `stored` loads from the parent snapshot. `resolving` translates the graph's ids
   in it, with `lookup` and `items`, and `conflicts` checks that no other line contradicts it.
3. When the link stage starts, `pins` updates the positions of its mentions, and `presence` checks that what it names is
   in the dumps.
4. `pairs` and `splits` prepare a `same`, `different` or `split` line for the linker. A `remove` or `drop` line goes to
   `oag.etl.takedowns`, which gives it a `fingerprint`. A `set` line, which `values` parsed, goes to the merge stage.
5. `stored` saves it in the new snapshot, so that later builds apply it too.

A curator's decision comes from the `journal` instead of a file. `decided` adds its lines after step 2, unless
`violations` shows that they contradict others. `dependence` finds the later lines that stand in the way of an undo.
"""
