"""oag as a new user gets it: in a clean environment, away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile

import pytest
import requests

from tests.manual import README, blocks, commands
from tests.web import serving, use_every_part, write_marked_lake
from tools.references import DOCS

pytestmark = pytest.mark.acceptance
CHECKOUT = README.parent
USERS_MODULES = ("training", "graph", "etl", "quality", "benchmarks", "dags")
DAGS = """
from airflow.dag_processing.dagbag import DagBag
from oag import dags

found = DagBag(dags.__path__[0])
print(found.import_errors or sorted(found.dag_ids))
"""


def run(*command, folder):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["AIRFLOW_HOME"] = str(folder / "airflow")
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(folder, *wanted):
    """Install packages in a new virtual environment, and return its `bin` folder."""
    run(sys.executable, "-m", "venv", "env", folder=folder)
    programs = folder / "env" / "bin"
    run(programs / "pip", "install", f"--constraint={CHECKOUT / 'constraints.txt'}", *wanted, folder=folder)
    return programs


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", CHECKOUT, folder=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, wheel, tmp_path_factory):
    """Install oag and run its demo. Return the `bin` folder, and the folder in which the demo ran."""
    folder = tmp_path_factory.mktemp(request.param)
    origin = wheel.as_uri() if request.param == "wheel" else f"git+file://localhost{CHECKOUT}"
    programs = install(folder, f"oag[all] @ {origin}")
    for name in USERS_MODULES:
        (folder / f"{name}.py").write_text("raise SystemExit('a module of the user was imported')")
    print(run(programs / "oag", "demo", folder=folder))
    return programs, folder


def test_the_demo_runs_and_the_dags_load(installed):
    programs, folder = installed
    assert list(folder.glob("demo-lake/models/*/model.safetensors"))
    found = run(programs / "python", "-c", DAGS, folder=folder)
    assert found.splitlines()[-1] == str(["oag_benchmarks", "oag_build", "oag_pretrain"])


def test_a_script_beside_modules_named_like_ours_loads_a_model(installed):
    programs, folder = installed
    (folder / "embed.py").write_text("import oag; print(len(oag.load_model('demo-lake').embed([{'title': 'Graphs'}])))")
    assert run(programs / "python", "embed.py", folder=folder).split() == ["1"]


def test_a_wheel_built_from_the_source_distribution_has_the_same_files(wheel, tmp_path):
    run(sys.executable, "-m", "uv", "build", f"--out-dir={tmp_path}", CHECKOUT, folder=tmp_path)
    assert set(zipfile.ZipFile(tmp_path / wheel.name).namelist()) == set(zipfile.ZipFile(wheel).namelist())


def test_the_wheel_holds_one_package(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"oag"}
    assert {"oag/etl/link/models/papers.json", "oag/dags/oag_dags.py"} <= set(names)


@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
def test_the_researchers_page_can_be_followed(installed):
    programs, folder = installed
    (folder / "mine.py").write_text(blocks("guides/write-a-method.md", "python")[0])
    benchmark_set = next(folder.glob("demo-lake/benchmarks/*/paper-topics"))
    for command in commands(DOCS / "guides/compare-models.md", {"LAKE": "demo-lake", "SET": benchmark_set}):
        print(run(programs / "oag", *command, folder=folder))
    results = run(programs / "oag", "bench", "report", benchmark_set, "--format=json", folder=folder)
    scores = {one["method"]: one["score"] for one in json.loads(results)}
    assert scores["mine.py:Words"] > scores["floor"]


def test_queries_need_no_extra(wheel, library, tmp_path):
    oag = install(tmp_path, wheel) / "oag"
    (tmp_path / "list.txt").write_text("J. Müller and A. Tamm. Folding graphs by hand. 2011.")
    for command in (["sql", "FROM find_paper(1)"], ["show", "1"], ["match", "list.txt"]):
        assert "Folding Graphs by Hand" in run(oag, *command, "--lake", library, "--format=json", folder=tmp_path)


def test_the_web_application_needs_no_spark_or_torch(wheel, tmp_path):
    programs, lake = install(tmp_path, f"{wheel}[web]"), write_marked_lake(tmp_path)
    assert not {"pyspark", "torch", "pandas"} & set(run(programs / "pip", "list", folder=tmp_path).split())
    with serving(lake, program=[programs / "oag"], cwd=tmp_path, env={}) as server:
        use_every_part(server.url)
        paper = requests.get(f"{server.url}/api/rankings?of=paper").json()["items"][0]["id"]
        assert "extra <code>build</code>" in requests.get(f"{server.url}/paper/{paper}/explain?a=1&b=2").text
