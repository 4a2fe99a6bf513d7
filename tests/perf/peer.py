"""Splink on DuckDB, with an unsupervised model of the kind that its tutorials build."""

import duckdb

THRESHOLD = 0.95
PAPERS = r"""
    CREATE TABLE papers AS
    SELECT
        source || ':' || source_id AS unique_id, doi, year, first_page,
        nullif(trim(regexp_replace(lower(strip_accents(title)), '[^\pL\pN]+', ' ', 'g')), '') AS title,
        [regexp_extract(lower(strip_accents(one.name)), '\S+$') FOR one IN authors] AS surnames,
        surnames[1] AS first_surname
    FROM read_parquet(?)
"""


def link_papers(record_files):
    """A relation of each record's name and cluster."""
    import splink.comparison_library as compare
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    db = duckdb.connect()
    db.execute(PAPERS, [record_files])
    settings = SettingsCreator(
        link_type="dedupe_only",
        blocking_rules_to_generate_predictions=[
            block_on("doi"),
            block_on("title", "first_surname"),
            block_on("substr(title, 1, 30)", "year"),
            block_on("surnames", "year"),
            block_on("first_surname", "first_page", "year"),
        ],
        comparisons=[
            compare.JaroWinklerAtThresholds("title", [0.97, 0.9]).configure(term_frequency_adjustments=True),
            compare.ArrayIntersectAtSizes("surnames", [3, 2, 1]),
            compare.DistanceFunctionAtThresholds("year", "year_gap", [1], higher_is_more_similar=False),
            compare.ExactMatch("doi"),
            compare.ExactMatch("first_page"),
        ],
    )
    db.execute("CREATE MACRO year_gap(a, b) AS abs(a - b)")
    api = DuckDBAPI(db)
    linker = Linker(api.register("papers"), settings, log_level="ERROR")
    linker.training.estimate_probability_two_random_records_match([block_on("title", "first_surname", "year")], 0.8)
    linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=0)
    for rule in (block_on("title", "first_surname"), block_on("first_surname", "first_page", "year")):
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=0.5)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, THRESHOLD)
    return db.sql(f"SELECT unique_id, cluster_id FROM {clusters.physical_name}")
