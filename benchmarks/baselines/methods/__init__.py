"""The built-in methods, with one module for each family.

A method is a class with `predict(rows)` and, optionally, `fit(dataset)`. Its dataclass fields are the options that
`--set` takes. Among them, `rate` is the learning rate, `width` the size of a vector, and `longest` a limit in tokens.
"""
