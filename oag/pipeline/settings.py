"""All settings: the defaults, then `oag.toml`, then `--set`. Each section belongs to the code that uses it."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

from pydantic import TypeAdapter, ValidationError

from oag.errors import InputError
from oag.etl.merge.settings import MergeSettings
from oag.etl.sources.common.settings import IngestSettings
from oag.graph.lake.locations import Location, locate
from oag.graph.settings import BenchmarkSettings, PublishSettings, ShardSettings, SparkSettings
from oag.pipeline.landing import DeliverySettings
from oag.quality.settings import CheckSettings
from oag.training.pretrain.settings import PretrainSettings, RetrainSettings

SECTIONS: dict[str, Any] = {
    "spark": SparkSettings,
    "deliveries": DeliverySettings,
    "ingest": IngestSettings,
    "merge": MergeSettings,
    "check": CheckSettings,
    "publish": PublishSettings,
    "shards": ShardSettings,
    "pretrain": PretrainSettings,
    "retrain": RetrainSettings,
    "benchmarks": BenchmarkSettings,
}
TYPES = {f"{section}.{one.name}": one.type for section, kind in SECTIONS.items() for one in fields(kind)}
PATHS = ("shards.fulltext", *(f"benchmarks.{name}" for name in BenchmarkSettings.FILES), "pretrain.start")
"""The last may also be a model's name."""


@dataclass(frozen=True)
class Settings:
    spark: SparkSettings
    deliveries: DeliverySettings
    ingest: IngestSettings
    merge: MergeSettings
    check: CheckSettings
    publish: PublishSettings
    shards: ShardSettings
    pretrain: PretrainSettings
    retrain: RetrainSettings
    benchmarks: BenchmarkSettings
    sources: dict[str, list[Location]] = field(default_factory=dict)
    corrections: Location | None = None
    landing: Location | None = None


def load_settings(file: Location | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Paths in the file are relative to its folder."""
    content = _read(file) if file else {}
    base = file.absolute().parent if file else Path.cwd()
    sources = _checked(content.pop("sources", {}), dict[str, str | list[str]], f"{file}: sources")
    corrections = _checked(content.pop("corrections", None), str | None, f"{file}: corrections")
    landing = _checked(content.pop("landing", None), str | None, f"{file}: landing")
    given = []
    for section, values in content.items():
        named = (
            {f"{section}.{name}": value for name, value in values.items()}
            if isinstance(values, dict)
            else {section: values}
        )
        given += [(str(file), key, value) for key, value in named.items()]
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"--set {override}: write it as KEY=VALUE, such as shards.min_papers=5")
        given.append(("--set", key, value.strip()))
    chosen: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    for where, written, setting in given:
        key = _known(written, where)
        if isinstance(setting, str) and get_origin(TYPES[key]) is tuple:
            setting = [part.strip(" \"'") for part in setting.strip("[]").split(",")]
        section, name = key.split(".")
        chosen[section][name] = value = _checked(setting, TYPES[key], f"{where}: {key}")
        if key in PATHS and value:
            place = _from(Path.cwd() if where == "--set" else base, value)
            chosen[section][name] = str(place) if key != PATHS[-1] or place.exists() else value
    return Settings(
        **{section: _section(section, values) for section, values in chosen.items()},
        sources={
            source.lower(): [_from(base, path) for path in ([paths] if isinstance(paths, str) else paths)]
            for source, paths in sources.items()
        },
        corrections=_from(base, corrections) if corrections else None,
        landing=_from(base, landing) if landing else None,
    )


def _from(base: Location, written: str) -> Location:
    place = locate(written)
    return base / place.as_posix() if isinstance(place, Path) and not place.is_absolute() else place


def _read(file: Location) -> dict[str, Any]:
    try:
        return {key.lower(): value for key, value in tomllib.loads(file.read_text(encoding="utf-8-sig")).items()}
    except OSError as error:
        raise InputError(f"{file}: cannot read the settings: {error.strerror or error}") from None
    except ValueError as error:
        raise InputError(f"{file}: not TOML in UTF-8: {error}") from None


def _known(written: str, where: str) -> str:
    key = written.strip().lower().replace("-", "_")
    if key not in TYPES:
        meant = get_close_matches(key, TYPES, n=1) or [one for one in TYPES if one.endswith(f".{key}")]
        advice = f"did you mean {meant[0]}?" if meant else f"the settings are {', '.join(TYPES)}"
        raise InputError(f"{where}: there is no setting {written}; {advice}")
    return key


def _checked(value: object, kind: Any, where: str) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{where} cannot be {value!r}: {error.errors()[0]['msg'].lower()}") from None


def _section(section: str, values: dict[str, Any]) -> Any:
    try:
        return SECTIONS[section](**values)
    except ValueError as error:
        raise InputError(f"settings of {section}: {error}") from None
