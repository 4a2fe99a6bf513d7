"""Record linkage: decide which records, author mentions, venue names and affiliations refer to the same thing.

`stage` links papers first, then venues and institutions, and authors last, because the other three help to tell people
apart. It writes the tables that `outputs` declares. The packages `papers`, `venues`, `institutions` and `authors` each
turn records into *items*, the rows to be linked, and supply a `Linker` (see `linker`) that compares two items.

`pipeline.link` then takes the items of any kind through the same steps:

1. `constraints` turns the user's corrections into must-link and cannot-link constraints.
2. `blocking` puts items that share a *blocking key* into a block. Two items of a block are a *candidate pair*.
3. `reuse` takes the links of unchanged blocks from the parent snapshot, so that they are not scored again.
4. The linker computes the *comparison features* of each candidate pair, and `scoring` (with `trees`) turns them into a
   *match score*, the log-odds that the two items are the same. A pair that scores 0 or more is a *link*.
5. `components` finds the connected components of the links.
6. `clustering` (with `greedy`) splits each component into clusters that break no cannot-link constraint. Each cluster
   becomes one entity.

A *mark* is a (label, value) on an item, such as its ORCID. Two clusters that both have a label, but share no value for
it, stay apart. An item's `members` are the names by which a correction can refer to it, such as `mag:1234`.

`rows`, `stems` and `spelling` are helpers for the code that builds items.

Three conventions apply throughout:

- Spark joins and groups the rows. A *kernel* is a function that then gets them as Arrow tables, a batch at a time.
- Many pairs are compared at once. `left` and `right` are then two arrays of row numbers, with an entry for each pair.
- Text is compared in its *folded* form: lower-case ASCII words, without accents or punctuation.
"""
