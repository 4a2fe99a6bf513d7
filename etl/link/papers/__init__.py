"""Link the records that describe the same paper, and group the versions of a work into a family.

1. `describe` turns each record into an item. It parses the title (`titles`, `notices`), the DOI (`dois`) and the
   volume, issue and pages (`numbering`), and adds the `blocking_keys`.
2. `items` adds the statistics that need all the records, most of them from `title_counts` and `origins`.
3. `linker` compares a candidate pair. The features come from `title_features` (with `wordings`), `byline_features` and
   `publication_features`, and most cannot-link rules from `vetoes`.
4. `families` connects preprints and errata to their papers.
5. `audit` estimates the precision and recall.
"""
