"""Compare the installed packages with the ranges in oag's own metadata."""

from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, requires, version

from packaging.requirements import Requirement

from oag.doctor import Check

SHOWN = {
    "": ("duckdb", "pyarrow"),
    "build": ("pyspark", "great-expectations"),
    "train": ("torch", "deepspeed", "transformers"),
    "bench": ("lightgbm",),
    "airflow": ("apache-airflow",),
}
"""Each extra, with its main packages. An extra that lacks one of these is taken to be unused."""


def check_packages() -> Iterator[Check]:
    checked: set[Requirement] = set()
    for extra, shown in SHOWN.items():
        needed = _requirements(extra) - checked  # An extra may repeat those of another.
        checked |= needed
        yield _check_extra(extra, shown, needed)


def _requirements(extra: str) -> set[Requirement]:
    declared = map(Requirement, requires("oag") or ())
    return {
        Requirement(f"{one.name}{one.specifier}")
        for one in declared
        if one.name != "oag" and (one.marker is None or one.marker.evaluate({"extra": extra}))
    }


def _check_extra(extra: str, shown: tuple[str, ...], needed: set[Requirement]) -> Check:
    if extra and (absent := [name for name in shown if not _installed(name)]):
        return extra, None, f"{absent[0]} is not installed: it comes with the extra `{extra}`"
    faults = "; ".join(sorted(filter(None, map(_fault, needed))))
    if not faults:
        return extra or "querying", True, ", ".join(f"{name} {version(name)}" for name in shown)
    if extra == "airflow" and version("apache-airflow").startswith("3."):
        return extra, None, f"{faults} for `oag airflow`, though the DAG file runs on any Airflow 3"
    return extra or "querying", False, faults


def _fault(needed: Requirement) -> str | None:
    found = _installed(needed.name)
    if found and needed.specifier.contains(found, prereleases=True):
        return None
    return f"{needed.name} is {found or 'not installed'}, and oag needs {needed}"


def _installed(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
