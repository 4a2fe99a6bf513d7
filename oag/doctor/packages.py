"""Compare the installed packages with the ranges in oag's own metadata."""

from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, requires, version

from packaging.requirements import Requirement

from oag.doctor import Check

MAIN_PACKAGES = {
    "": ("duckdb", "pyarrow"),
    "build": ("pyspark", "great-expectations"),
    "train": ("torch", "deepspeed", "transformers"),
    "bench": ("lightgbm",),
    "iceberg": ("pyiceberg",),
    "web": ("fastapi", "uvicorn", "faiss-cpu"),
    "airflow": ("apache-airflow",),
}
"""Each extra ("" for the base install), with the packages without which it counts as not installed."""


def check_packages() -> Iterator[Check]:
    """Check the versions of the installed packages: once for the base install (`querying`), and once for each extra."""
    checked: set[Requirement] = set()
    for extra, main_packages in MAIN_PACKAGES.items():
        needed = _requirements(extra) - checked  # One extra can include another.
        checked |= needed
        yield _check_extra(extra, main_packages, needed)


def _requirements(extra: str) -> set[Requirement]:
    """Return the packages and version ranges that installing oag with this extra requires."""
    declared = map(Requirement, requires("oag") or ())
    return {
        Requirement(f"{item.name}{item.specifier}")
        for item in declared
        if item.name != "oag" and (item.marker is None or item.marker.evaluate({"extra": extra}))
    }


def _check_extra(extra: str, main_packages: tuple[str, ...], needed: set[Requirement]) -> Check:
    """Check that the packages of one extra are in their `needed` version ranges.

    The result is (name, passed, detail). `passed` is None if the extra is not installed, or if it is `airflow` and has
    some other version of Airflow 3.
    """
    if extra and (absent := [name for name in main_packages if not _installed_version(name)]):
        return extra, None, f"{absent[0]} is not installed: it comes with the extra `{extra}`"
    problems = "; ".join(sorted(filter(None, map(_version_problem, needed))))
    if not problems:
        return extra or "querying", True, ", ".join(f"{name} {version(name)}" for name in main_packages)
    if extra == "airflow" and version("apache-airflow").startswith("3."):
        return extra, None, f"{problems} for `oag airflow`, though the DAG file runs on any Airflow 3"
    return extra or "querying", False, problems


def _version_problem(needed: Requirement) -> str | None:
    """Return a message if the package is missing or outside its required version range, and otherwise None."""
    installed = _installed_version(needed.name)
    if installed and needed.specifier.contains(installed, prereleases=True):
        return None
    return f"{needed.name} is {installed or 'not installed'}, and oag needs {needed}"


def _installed_version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
