"""Importing the official files of each task, and exporting a set in the same layout."""

import gzip
import json
import subprocess
import sys
from random import Random
from unicodedata import normalize

import pytest

from oag.benchmarks.catalogue import TASKS
from oag.metrics import LOWER_IS_BETTER
from tests.benchmarks import official
from tests.benchmarks.official import lines, official_files, write_files
from tests.benchmarks.sets import imported, metrics, right_submission, submit
from tests.lakes import cli


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.parquet")}


@pytest.mark.parametrize("task", TASKS)
def test_the_right_answers_get_the_best_score(made_set, tmp_path, task):
    bench_set = made_set(task)
    name, value = next(iter(metrics(submit(bench_set, tmp_path, right_submission(bench_set))).items()))
    assert (name, value) == (TASKS[task].metric, pytest.approx(float(name not in LOWER_IS_BETTER), abs=1e-4))
    assert not set(bench_set.read_arrow("test").column_names) & set(TASKS[task].answers.names)


@pytest.mark.parametrize("task", TASKS)
def test_an_export_imports_as_the_same_set(made_set, tmp_path, task):
    bench_set = made_set(task)
    assert cli("bench", "export", bench_set.folder, "--out", tmp_path / "official").status == 0
    again = imported(tmp_path, task, tmp_path / "official")
    assert again.manifest["rows"] == {
        split: count for split, count in bench_set.manifest["rows"].items() if "blind" not in split
    }
    if task not in ("author-alignment", "aqa", "qa"):  # Their official files hold no ids.
        assert again.fingerprint("test") == bench_set.fingerprint("test")


@pytest.mark.parametrize("task", TASKS)
def test_compression_a_byte_order_mark_and_windows_lines_change_nothing(made_set, tmp_path, task):
    saved = write_files(tmp_path / "saved", official_files(task))
    for file in [entry for entry in saved.rglob("*") if entry.is_file()]:
        content = b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n"
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(content))
        file.unlink()
    assert contents(imported(tmp_path, task, tmp_path / "saved").folder) == contents(made_set(task).folder)


@pytest.mark.parametrize("task", TASKS)
def test_a_damaged_file_gets_one_line_or_is_counted(tmp_path, task):
    random, files = Random(task), official_files(task)
    for number, name in enumerate(name for name in files if "/" not in name):
        text = files[name] if isinstance(files[name], str) else json.dumps(files[name])
        damaged = random.choice(
            ["", "[1]", '{"a": null}', '{"a": {"b": 1}}', text[: len(text) // 2], text.replace(":", ":[", 1)]
        )
        folder = write_files(tmp_path / str(number), files | {name: damaged})
        outcome = cli("bench", "import", task, folder, "--out", tmp_path / f"{number}.set")
        assert outcome.status == 0 or (outcome.status, outcome.err.splitlines()[-1][:5]) == (2, "oag: ")


def test_the_order_of_the_official_files_is_gone(made_set):
    labels = [row["match"] for row in made_set("affiliation-alignment").rows("test")]
    assert 0 < sum(labels[:15]) < 15
    assert len({row["papers"].index(row["outliers"][0]) for row in made_set("ind").rows("train")}) > 3


def test_a_split_keeps_the_files_whole_and_another_can_join_it(tmp_path):
    files = official_files("snd")
    halves = (
        files | {"train_author.json": dict(list(files["train_author.json"].items())[start::2])} for start in (0, 1)
    )
    imported(tmp_path, "snd", next(halves), "--split=valid")
    bench_set = imported(tmp_path, "snd", next(halves), "--split=TEST")
    assert (bench_set.manifest["rows"], bench_set.manifest["tables"]) == ({"valid": 6, "test": 6}, {"papers": 216})
    outcome = cli("bench", "import", "snd", tmp_path / "files", "--out", bench_set.folder, "--split=train")
    assert (outcome.status, "6 values would be in two splits" in outcome.err) == (2, True)


def test_the_seed_decides_the_division(tmp_path):
    drawn = [
        imported(tmp_path / f"{n}", "snd", official_files("snd"), f"--seed={n // 2}").ids("test") for n in range(3)
    ]
    assert drawn[0] == drawn[1] != drawn[2]


@pytest.mark.parametrize("task", ["rnd", "ind"])
def test_labelled_names_give_the_other_two_tasks(tmp_path, task):
    bench_set = imported(tmp_path, task, official_files("snd"))
    assert bench_set.manifest["labels"].startswith("derived")
    assert not {row["name"] for row in bench_set.rows("train")} & {row["name"] for row in bench_set.rows("test")}
    if task == "rnd":
        queries, papers = bench_set.rows("train"), {entry["paper_id"]: entry for entry in bench_set.table("papers")}
        in_profiles = {key for entry in bench_set.table("profiles") for key in entry["papers"]}
        assert not {row["paper_id"] for row in queries} & in_profiles
        assert all(papers[row["paper_id"]]["authors"][row["position"]]["org"] for row in queries)


def test_answer_lists_are_parsed_and_never_run(tmp_path):
    files = official_files("qa")
    files["soil-questions.tsv"] += f"Why?\t[open({str(tmp_path / 'ran')!r}, 'w')]\n"
    bench_set = imported(tmp_path, "qa", files)
    assert bench_set.manifest["set_aside"] == {"bad records of soil-questions.tsv": 1}
    assert not (tmp_path / "ran").exists()


def test_an_answer_is_found_by_its_tokens_in_any_title(tmp_path):
    pool = lines(["id\ttext\ttitle", "1\tx\tOn Deep Nets.", "2\tdeep nets\tDeep netsuke", "3\t\tDeep  nets, again"])
    bench_set = imported(tmp_path, "qa", {"ai-papers-10k.tsv": pool, "ai-questions.tsv": "What?\t['deep NETS']\n"})
    assert bench_set.rows("test")[0]["papers"] == ["ai/1", "ai/3"]


def test_an_imported_forecast_holds_nothing_after_its_cut_off(made_set):
    bench_set = made_set("paper-influence")
    cutoffs = {
        key: row["cutoff"] for split in bench_set.splits for row in bench_set.rows(split) for key in row["papers"]
    }
    assert [edge["year"] <= cutoffs[edge["cited_id"]] for edge in bench_set.table("citations")] == [True] * 50


def test_an_early_award_shortens_the_window(tmp_path):
    files = official_files("paper-influence")
    winner = next(key for key, wins in files["venue_year_to_candidates_train.json"]["0_1990"].items() if wins)
    files["tot_papers_train.json"] = [{"mag_id": winner, "award_year": 1996}]
    bench_set = imported(tmp_path, "paper-influence", files, "--split=test")
    assert {row["id"]: row["cutoff"] for row in bench_set.rows("test")}["0_1990"] == 1995


def test_the_2022_authors_are_divided_as_officially(tmp_path):
    papers = [{"_id": "p", "year": 2010, "authors": [{"_id": f"a{n}", "name": "A"} for n in range(10)]}]
    papers += [{"_id": f"c{year}", "year": year, "references": ["p"]} for year in (2011, 2016, 2017)]
    files = {"gs_citation_2022_result.json": lines({"id": f"a{n}", "Different": n} for n in range(10))}
    bench_set = imported(tmp_path, "author-influence", files | {"dblp_papers_before_2017.json": papers})
    (row,) = (row for split in bench_set.splits for row in bench_set.rows(split) if row["author_id"] == "a0")
    assert bench_set.manifest["rows"] == {"train": 6, "valid": 2, "test": 2}
    assert (row["citations"], row["recent"], row["h_index"]) == (2, 1, 1)
    assert row["citations_by_year"][-6:] == [1, 0, 0, 0, 0, 1]


def test_a_citation_has_its_context_and_a_book_is_never_a_source(tmp_path):
    text = official.tei("T", ["Alpha beta gamma", "Alpha beta gamma"], 0).replace("analytic>", "monogr>", 2)
    listed = [{"_id": "s", "title": "T", "refs_trace": [{"title": "alpha beta gama"}]}]
    bench_set = imported(
        tmp_path, "source-tracing", {"paper-xml/s.xml": text, "paper_source_trace_train_ans.json": listed}
    )
    (row,) = bench_set.rows("test")
    assert row["sources"] == [1]
    assert row["references"][0] == {"title": None, "contexts": ["inspired by laser [CITED] here."]}


def test_the_count_in_a_library_is_not_an_item(tmp_path):
    bench_set = imported(tmp_path, "paper-rec", {"users.dat": lines(["10 " + " ".join("abcdefghij"), "3 a b"])})
    assert bench_set.ids("items") == set("abcdefghij")
    assert bench_set.manifest["set_aside"] == {"bad records of users.dat": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["snt", "."], "did you mean snd?"),
        (["snd", "gone"], "no such file or folder"),
        (["snd", "."], "has no files of snd, which are train_author.json"),
        (["reviewer-rec", "."], "They are files of reviewer-expertise"),
        (["reviewer-expertise", ".", "--set=draw=7"], "there is no draw 7"),
        (["reviewer-expertise", ".", "--set=drew=1"], "has no option drew"),
    ],
)
def test_mistakes_in_importing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write_files(tmp_path, official_files("reviewer-expertise")))
    outcome = cli("bench", "import", *arguments, "--out", tmp_path / "set")
    assert (outcome.status, outcome.err.count("\n"), (tmp_path / "set").exists()) == (2, 1, False)
    assert message in outcome.err


def test_a_split_without_answers_is_run_but_not_scored(made_set, tmp_path):
    bench_set, file = made_set("aqa"), tmp_path / "result.txt"
    assert cli("bench", "run", bench_set.folder, "bm25", "--split=blind-valid", "--submission", file).status == 0
    assert [line.split(",")[0] for line in file.read_text().splitlines()] == [f"p{n}" for n in range(50, 55)]
    assert "has no answers" in cli("bench", "score", bench_set.folder, file, "--split=blind-valid").err


def test_a_folder_of_other_files_is_left_alone(made_set, tmp_path):
    source = write_files(tmp_path / "files", official_files("snd"))
    foreign = write_files(tmp_path / "own", {"train.parquet": "x"})
    for out in (foreign, made_set("ind").folder):
        before = contents(out)
        assert (cli("bench", "import", "snd", source, "--out", out).status, contents(out)) == (2, before)


def test_recorded_results_are_deleted_only_if_the_rows_change(tmp_path):
    bench_set = imported(tmp_path, "snd", official_files("snd"))
    assert cli("bench", "run", bench_set.folder, "floor").status == 0
    for seed, count in ((0, 1), (1, 0)):
        imported(tmp_path, "snd", tmp_path / "files", f"--seed={seed}")
        assert len(list(bench_set.folder.glob("results/*"))) == count


def test_one_file_brings_the_other_splits(made_set, tmp_path):
    source = write_files(tmp_path / "files", official_files("paper-rec"))
    bench_set = imported(tmp_path, "paper-rec", source / "test.txt")
    assert contents(bench_set.folder) == contents(made_set("paper-rec").folder)


def test_training_rows_that_are_added_leave_the_test_as_it_was(tmp_path):
    files = official_files("profiling")
    imported(tmp_path, "profiling", write_files(tmp_path / "a", {"test.json": files["test.json"]}), "--split=test")
    other = {"train.json": files["train.json"].replace("gender", "title")}
    bench_set = imported(tmp_path, "profiling", write_files(tmp_path / "b", other), "--split=train")
    assert metrics(submit(bench_set, tmp_path, right_submission(bench_set)))["micro_f1"] == 1


def test_no_paper_is_in_two_simulated_profiles(tmp_path):
    bench_set = imported(tmp_path, "ind", official_files("snd"), "--split=test")
    listed = [paper for row in bench_set.rows("test") for paper in row["papers"]]
    assert len(listed) == len(set(listed))


def test_a_quote_that_never_closes_and_half_an_emoji_are_text(tmp_path):
    pool = lines(['1\t"Open quote\tDeep nets', f"2\t{'long ' * 30_000}\tOther"])
    bench_set = imported(
        tmp_path / "a", "qa", {"ai-papers-10k.tsv": pool, "ai-questions.tsv": "\"Why?\t['deep nets']\n"}
    )
    assert (bench_set.rows("test")[0]["papers"], bench_set.manifest["tables"]["papers"]) == (["ai/1"], 2)
    pairs = {"venue_alignment_test_pairs.json": [{"venue1": "a\ud83d", "venue2": "b", "label": 1}]}
    assert imported(tmp_path / "b", "venue-alignment", pairs).rows("test")[0]["left"] == "a?"


def test_a_scholar_without_tags_shifts_nobody(tmp_path):
    files = official_files("interests") | {"training.txt": "Scholar Aa\n\n\nScholar Ba\nLaser\n\nScholar Ca\n\n\n"}
    bench_set = imported(tmp_path, "interests", files, "--split=train")
    assert {row["name"]: row["tags"] for row in bench_set.rows("train")} == {
        "Scholar Aa": [],
        "Scholar Ba": ["laser"],
        "Scholar Ca": [],
    }


def test_scoring_needs_none_of_the_extras(made_set, tmp_path):
    bench_set, absent = made_set("rnd"), ["pyspark", "scipy", "pandas", "sklearn", "torch", "jinja2"]
    (tmp_path / "given").write_text(right_submission(bench_set))
    for name in absent:
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    script = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from oag.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "bench", "score", bench_set.folder, tmp_path / "given"]
    assert subprocess.run(command).returncode == 0


def test_a_taxonomy_with_only_a_test_list_leaks_no_answer(tmp_path):
    files = official_files("taxonomy") | {"own.terms.test": lines(f"{branch}.0" for branch in range(1, 9))}
    bench_set = imported(tmp_path, "taxonomy", files)
    listed = {row["concept_id"] for split in ("valid", "test") for row in bench_set.rows(split)}
    assert len(listed) > len(bench_set.rows("test")) == 8
    assert not listed & {child for row in bench_set.rows("train") for child in row["children"]}


def test_citations_may_be_one_to_a_line(tmp_path):
    bench_set = imported(tmp_path, "paper-topics", official_files("paper-topics") | {"adjedges.txt": "1 2\n1 3\n"})
    assert sorted(edge["cited_id"] for edge in bench_set.table("citations")) == [2, 3]


@pytest.mark.parametrize(
    ("task", "files", "message"),
    [
        ("taxonomy", {"own.terms.test": "nowhere"}, "is not an id in"),
        ("author-influence", {"citation_result.txt": "60.0\t3\n"}, "do the files belong together"),
        ("paper-topics", {"labels.txt": "1 a\n1 b\n"}, "given twice, and differs"),
        ("paper-topics", {"train_labels.txt": "1 a\n2 b\n", "test_labels.txt": "1 a\n"}, "in two splits"),
    ],
)
def test_splits_that_contradict_are_refused(tmp_path, task, files, message):
    folder = write_files(tmp_path / "files", official_files(task) | files)
    assert message in cli("bench", "import", task, folder, "--out", tmp_path / "set").err


def quoted(text):
    return lines("\t".join(f'" {cell} "' for cell in line.split("\t")) for line in text.splitlines())


@pytest.mark.parametrize(
    ("task", "name", "saved"),
    [
        *(("author-influence", f"citation_{part}.txt", quoted) for part in ("train", "test", "result")),
        *(("taxonomy", name, quoted) for name in ("made.terms", "made.taxo")),
        ("qa", "soil-papers-10k.tsv", quoted),
        ("qa", "soil-papers-10k.tsv", lambda text: f"Papers on soil\t\t\n\n{text}"),
        ("interests", "training.txt", lambda text: text.replace("Scholar ", "Scholar\xa0")),
    ],
)
def test_a_file_that_a_spreadsheet_saved_gives_the_same_set(made_set, tmp_path, task, name, saved):
    files = official_files(task)
    bench_set = imported(tmp_path, task, files | {name: saved(files[name])})
    assert contents(bench_set.folder) == contents(made_set(task).folder)


def test_a_scholar_with_decomposed_accents_keeps_their_papers(tmp_path):
    files = {name: text.replace("Scholar Aa", "Zoë Aa") for name, text in official_files("interests").items()}
    bench_set = imported(tmp_path, "interests", files | {"training.txt": normalize("NFD", files["training.txt"])})
    papers = {row["name"]: row["papers"] for split in bench_set.splits for row in bench_set.rows(split)}
    assert sorted(papers["Zoë Aa"]) == ["0", "1"]


def test_an_export_leaves_out_an_answer_that_is_not_among_the_papers(tmp_path):
    files = {
        "corpus.jsonl": lines([{"_id": "a", "title": "Deep nets"}, {"_id": "b", "title": "Wet soil"}]),
        "queries.jsonl": lines({"_id": f"q{n}", "text": f"Why {n}?"} for n in range(3)),
        "qrels/test.tsv": lines(["query-id\tcorpus-id\tscore", "q0\ta\t1", "q1\tb\t1", "q1\tgone\t1", "q2\tgone\t1"]),
    }
    outcome = cli("bench", "export", imported(tmp_path, "qa", files).folder, "--out", tmp_path / "official")
    assert outcome.status == 0
    assert "not among the set's papers: 2" in outcome.err
    rows = imported(tmp_path / "again", "qa", tmp_path / "official").rows("test")
    assert {row["question"]: row["papers"] for row in rows} == {"Why 0?": ["all/a"], "Why 1?": ["all/b"], "Why 2?": []}


@pytest.mark.parametrize("split", ["train", "valid", "test"])
def test_authors_without_totals_are_exported_as_a_blind_split(tmp_path, split):
    files = {"paper.txt": official_files("author-influence")["paper.txt"], f"citation_{split}.txt": "0\tAuthor Aa\n"}
    bench_set = imported(tmp_path, "author-influence", files)
    assert cli("bench", "export", bench_set.folder, "--out", tmp_path / "official").status == 0
    again = imported(tmp_path / "again", "author-influence", tmp_path / "official/unlabelled")
    assert again.splits == [f"blind-{split}"]
    assert again.rows(f"blind-{split}") == bench_set.rows(f"blind-{split}")


@pytest.mark.parametrize(
    ("task", "name", "content"),
    [
        ("snd", "sna_train_raw.json", {"a": ["p"]}),
        ("ind", "ind_train_author.json", {"a": {"name": "A", "papers": ["p"]}}),
    ],
)
def test_a_blind_train_split_of_names_is_exported(tmp_path, task, name, content):
    bench_set = imported(tmp_path, task, {name: content})
    assert cli("bench", "export", bench_set.folder, "--out", tmp_path / "official").status == 0
    assert json.loads((tmp_path / "official/unlabelled" / name).read_text()) == content


def test_an_export_leaves_out_the_citations_of_a_replaced_split(tmp_path):
    for split, a, b in (("test", 1, 2), ("train", 3, 4), ("train", 5, 6)):
        files = {"docs.txt": f"{a} laser\n{b} soil\n", "labels.txt": f"{a} x\n{b} y\n", "adjedges.txt": f"{a} {b}\n"}
        bench_set = imported(tmp_path, "paper-topics", files, f"--split={split}")
    assert cli("bench", "export", bench_set.folder, "--out", tmp_path / "official").status == 0
    assert sorted((tmp_path / "official/adjedges.txt").read_text().splitlines()) == ["1 2", "2", "5 6", "6"]
