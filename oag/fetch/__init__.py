"""Download each source's dump into the landing folder, as a delivery that ingest can read.

Start at `catalogue.fetch_source`. It locks the source's folder and calls the source's module in `sources/`, which
returns the files of the newest release. There are two kinds of source:

- DBLP, ROR, PubMed and OpenAlex's snapshot list their files. `mirror` compares the list with the last delivery, and
  `downloads` fetches and verifies the files that differ.
- arXiv and OpenAlex's API answer in pages. `harvest` stores each page with the position from which to continue.

`deliveries` then turns the files into a delivery. Every request goes through `client`, which retries.
"""
