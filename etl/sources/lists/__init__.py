"""Read users' own lists of papers, as exported by spreadsheets, databases and reference managers.

`reader.open_sheet` detects a file's format and presents it as a `sheets.Sheet`: a header and rows. `headings` maps the
header to *fields*, such as `title` or `year`, and `papers.parse_paper` turns a row's fields into an entry. Formats
without a header (`bibtex`, `endnote`, `medline` and `tagged`) are first converted to rows by way of `exports`.
"""
