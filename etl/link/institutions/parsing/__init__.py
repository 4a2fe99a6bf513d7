"""Extract institution names and addresses from a raw affiliation string.

`extract` is the entry point. It has `punctuation` split the string into segments, and `phrases` split and rank those,
and then chooses the best phrases. `addresses` finds their cities and countries in the `gazetteer`. `words` and
`lexicon` normalise single words. Beforehand, `author_tags` removes the parts that belong to other authors.
"""
