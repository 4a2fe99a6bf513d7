import os
import re
import tomllib
from dataclasses import replace
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement

from oag.doctor.packages import check_packages
from oag.doctor.timeouts import TASK_HOURS, AirflowSettings, check_timeouts, timeout_problems
from tests.lakes import cli
from tests.manual import README

PROJECT = tomllib.loads((README.parent / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
DEFAULTS = AirflowSettings("3.3.2", "CeleryExecutor", 600, 600, "redis", acks_late=True, visibility_seconds=None)
LONG_QUEUE = replace(DEFAULTS, queue_seconds=86_400)
TWO_WEEKS = 336 * 3600


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A function that fakes an installed version of a package, by putting its metadata first on the path."""

    def write(name, number, requirements=()):
        folder = tmp_path / f"{name.replace('-', '_')}-{number}.dist-info"
        folder.mkdir()
        lines = [f"Name: {name}", f"Version: {number}", *(f"Requires-Dist: {item}" for item in requirements)]
        (folder / "METADATA").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(tmp_path)

    extras = [f"{item}; extra == '{extra}'" for extra, items in EXTRAS.items() for item in items]
    write("oag", version("oag"), [*PROJECT["dependencies"], *extras])
    return write


@pytest.fixture
def airflow_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AIRFLOW") or name in TASK_HOURS]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", os.defpath)
    return tmp_path


def test_the_tested_versions_are_in_range(install):
    assert {passed for _, passed, _ in check_packages()} == {True}


@pytest.mark.parametrize(
    ("name", "number", "group"),
    [
        ("pyarrow", "20.0.0", "querying"),
        ("duckdb", "1.2.0", "querying"),
        ("rispy", "0.9.0", "querying"),
        ("sqlalchemy", "1.4.54", "build"),
        ("pyspark", "4.2.0", "build"),
        ("torch", "2.9.1+cpu", "train"),
        ("apache-airflow", "2.11.0", "airflow"),
    ],
)
def test_a_version_out_of_range_is_a_problem_of_its_extra_alone(install, name, number, group):
    install(name, number)
    ((failed, detail),) = [(label, detail) for label, passed, detail in check_packages() if not passed]
    assert (failed, detail.startswith(f"{name} is {number}, and oag needs {name}")) == (group, True)


@pytest.mark.slow
def test_the_command_fails_on_a_version_below_its_minimum(install, airflow_home):
    install("pyarrow", "18.0.0")
    outcome = cli("doctor")
    assert (outcome.status, "these checks failed: querying" in outcome.err) == (1, True)
    assert "pyarrow is 18.0.0, and oag needs pyarrow>=" in outcome.out


def test_an_older_airflow_3_of_the_users_own_is_no_problem(install):
    install("apache-airflow", "3.0.6")
    assert [label for label, passed, _ in check_packages() if passed is False] == []


def test_every_dependency_has_a_minimum_version():
    extras = [item for extra, items in EXTRAS.items() if extra != "dev" for item in items]
    declared = map(Requirement, [*PROJECT["dependencies"], *extras])
    assert [item for item in declared if item.name != "oag" and ">=" not in str(item.specifier)] == []


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (DEFAULTS, ["task_queued_timeout = 86400", "visibility_timeout = 1213200"]),
        (replace(DEFAULTS, executors="LocalExecutor"), []),
        (replace(DEFAULTS, executors="KubernetesExecutor"), ["task_queued_timeout = 86400"]),
        (replace(LONG_QUEUE, executors="LocalExecutor,gpu:CeleryExecutor"), ["visibility_timeout = 1213200"]),
        (replace(LONG_QUEUE, broker="sentinel", visibility_seconds=48 * 3600), ["visibility_timeout = 1213200"]),
        (replace(LONG_QUEUE, visibility_seconds=1_213_200), []),
        (replace(LONG_QUEUE, visibility_seconds=1_213_200, version="3.1.8"), ["jwt_expiration_time = 86400"]),
        (replace(LONG_QUEUE, visibility_seconds=1_213_200, version="3.1.8", token_seconds=86_400), []),
        (replace(LONG_QUEUE, broker="sqs", visibility_seconds=1_213_200), ["task_acks_late = False"]),
        (replace(LONG_QUEUE, broker="sqs", acks_late=False), []),
        (replace(LONG_QUEUE, broker="amqps"), ["task_acks_late = False", "consumer_timeout = 1213200000"]),
        (replace(LONG_QUEUE, broker="amqps", acks_late=False), []),
    ],
)
def test_each_setting_that_would_end_a_task_early_is_named_with_its_value(settings, advice):
    assert re.findall(r"\w+ = \w+", " ".join(detail for *_, detail in timeout_problems(settings, TWO_WEEKS))) == advice


def test_the_hours_are_those_of_the_dag_file():
    defaults = re.findall(r'setting\("(\w+_HOURS)", "(\d+)"\)', (README.parent / "dags" / "oag_dags.py").read_text())
    assert {f"OAG_{name}": int(hours) for name, hours in defaults} == TASK_HOURS


def test_without_an_airflow_the_check_creates_no_files(airflow_home):
    assert [passed for _, passed, _ in check_timeouts()] == [None]
    assert not any(airflow_home.iterdir())


@pytest.mark.slow
def test_celerys_defaults_are_read_from_airflow_and_named(airflow_home):
    broker = "[celery]\nbroker_url = redis://:secret@127.0.0.1:1/0"
    (airflow_home / "airflow.cfg").write_text(f"[core]\nexecutor = CeleryExecutor\n{broker}")
    outcome = cli("doctor")
    assert (outcome.status, outcome.err.strip().endswith("tasks"), "secret" in outcome.out) == (1, True, False)
    assert "set [scheduler] task_queued_timeout = 86400" in outcome.out
    assert "set [celery_broker_transport_options] visibility_timeout = 1213200" in outcome.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CELERY_BROKER_TRANSPORT_OPTIONS__VISIBILITY_TIMEOUT", "360000"),
        ("CELERY__EXTRA_CELERY_CONFIG", '{"broker_transport_options": {"visibility_timeout": 360000}}'),
        ("CELERY__CELERY_CONFIG_OPTIONS", "site_celery.CONFIG"),
    ],
)
def test_each_way_to_set_the_visibility_timeout_is_read(airflow_home, monkeypatch, name, value):
    (airflow_home / "airflow.cfg").write_text("[core]\nexecutor=CeleryExecutor\n[scheduler]\ntask_queued_timeout=1e5")
    (airflow_home / "config").mkdir()
    (airflow_home / "config/site_celery.py").write_text(
        'CONFIG={"broker_transport_options":{"visibility_timeout":4e5}}'
    )
    monkeypatch.setenv(f"AIRFLOW__{name}", value)
    monkeypatch.setenv("OAG_TRAINING_HOURS", "96")
    assert [(passed, detail.endswith("run for 96 hours")) for _, passed, detail in check_timeouts()] == [(True, True)]


@pytest.mark.slow
def test_a_configuration_that_airflow_refuses_gets_one_line(airflow_home, monkeypatch):
    monkeypatch.setenv("AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT", "a day")
    ((_, passed, detail),) = check_timeouts()
    assert (passed, "task_queued_timeout" in detail, "\n" in detail) == (False, True, False)
