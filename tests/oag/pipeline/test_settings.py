from oag.pipeline.settings import load_settings


def test_flags_override_the_file_and_its_paths_are_relative_to_it(tmp_path):
    text = 'corrections = "c.csv"\n[sources]\nmag = ["a", "/b"]\n[shards]\nmin_papers = 5\nrows = 7\n'
    (tmp_path / "oag.toml").write_text(text)
    settings = load_settings(tmp_path / "oag.toml", ["Shards.Min-Papers = 2", "merge.precedence=mag,dblp"])
    assert (settings.shards.min_papers, settings.shards.rows, settings.merge.precedence) == (2, 7, ("mag", "dblp"))
    assert (settings.sources, settings.corrections) == ({"mag": [tmp_path / "a", tmp_path / "/b"]}, tmp_path / "c.csv")
