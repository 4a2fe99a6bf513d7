"""Load the settings: first the defaults, then the settings file, then `--set`.

Each section is a dataclass, which is declared beside the code that uses it.
"""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

from pydantic import TypeAdapter, ValidationError

from oag.errors import InputError
from oag.etl.merge.settings import MergeSettings
from oag.etl.sources.common.settings import IngestSettings
from oag.fetch.settings import FetchSettings
from oag.graph.lake.locations import Location, locate
from oag.graph.settings import BenchmarkSettings, PublishSettings, ShardSettings, SparkSettings
from oag.pipeline.landing import DeliverySettings
from oag.quality.settings import CheckSettings
from oag.training.pretrain.settings import PretrainSettings, RetrainSettings


@dataclass(frozen=True)
class Settings:
    """Every section of the settings, and the paths of the dumps, the corrections file and the landing folder."""

    spark: SparkSettings
    fetch: FetchSettings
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


SECTIONS: dict[str, Any] = {section.name: section.type for section in fields(Settings) if is_dataclass(section.type)}
"""The dataclass of each section."""
SETTING_TYPES = {f"{section}.{item.name}": item.type for section, cls in SECTIONS.items() for item in fields(cls)}
PATH_SETTINGS = ("shards.fulltext", *(f"benchmarks.{name}" for name in BenchmarkSettings.FILES), "pretrain.start")


def load_settings(file: Location | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Read the settings from a TOML file, and apply the `KEY=VALUE` overrides of `--set`.

    Paths in the file are relative to its folder, and those in an override to the working directory.
    """
    content = _read_toml(file) if file else {}
    base = file.absolute().parent if file else Path.cwd()
    sources = _validate(content.pop("sources", {}), dict[str, str | list[str]], f"{file}: sources")
    corrections = _validate(content.pop("corrections", None), str | None, f"{file}: corrections")
    landing = _validate(content.pop("landing", None), str | None, f"{file}: landing")
    values: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    for origin, raw_key, raw_value in list(_assignments(str(file), content, overrides)):
        key = _normalize_key(raw_key, origin)
        section, name = key.split(".")
        values[section][name] = _parse_value(key, raw_value, origin, Path.cwd() if origin == "--set" else base)
    return Settings(
        **{section: _build_section(section, values[section]) for section in SECTIONS},
        sources={
            source.lower(): [_resolve_path(base, path) for path in ([paths] if isinstance(paths, str) else paths)]
            for source, paths in sources.items()
        },
        corrections=_resolve_path(base, corrections) if corrections else None,
        landing=_resolve_path(base, landing) if landing else None,
    )


def _assignments(file: str, content: dict[str, Any], overrides: Sequence[str]) -> Iterator[tuple[str, str, Any]]:
    """Yield (origin, key, value) for each setting in the file, and then for each override. The origin is for errors."""
    for section, values in content.items():
        if isinstance(values, dict):
            yield from ((file, f"{section}.{name}", value) for name, value in values.items())
        else:
            yield file, section, values
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"--set {override}: write it as KEY=VALUE, such as shards.min_papers=5")
        yield "--set", key, value.strip()


def _parse_value(key: str, value: Any, origin: str, base: Location) -> Any:
    """Convert a value to its setting's type. A list may be written as `a,b`, and a path is resolved against `base`."""
    if isinstance(value, str) and get_origin(SETTING_TYPES[key]) is tuple:
        value = [part.strip(" \"'") for part in value.strip("[]").split(",")]
    value = _validate(value, SETTING_TYPES[key], f"{origin}: {key}")
    if key not in PATH_SETTINGS or not value:
        return value
    path = _resolve_path(base, value)
    return value if key == "pretrain.start" and not path.exists() else str(path)  # It may be the name of a model.


def _resolve_path(base: Location, text: str) -> Location:
    """Parse a path or URI. A relative path is taken from the folder `base`."""
    path = locate(text)
    return base / path.as_posix() if isinstance(path, Path) and not path.is_absolute() else path


def _read_toml(file: Location) -> dict[str, Any]:
    """Read the settings file, with its top-level keys in lower case. Raise `InputError` if that fails."""
    try:
        return {key.lower(): value for key, value in tomllib.loads(file.read_text(encoding="utf-8-sig")).items()}
    except OSError as error:
        raise InputError(f"{file}: cannot read the settings: {error.strerror or error}") from None
    except ValueError as error:
        raise InputError(f"{file}: not TOML in UTF-8: {error}") from None


def _normalize_key(text: str, origin: str) -> str:
    """Return the key as `section.name`, whatever its case and hyphens. If it is unknown, suggest the nearest."""
    key = text.strip().lower().replace("-", "_")
    if key not in SETTING_TYPES:
        similar = get_close_matches(key, SETTING_TYPES, n=1) or [k for k in SETTING_TYPES if k.endswith(f".{key}")]
        advice = f"did you mean {similar[0]}?" if similar else f"the settings are {', '.join(SETTING_TYPES)}"
        raise InputError(f"{origin}: there is no setting {text}; {advice}")
    return key


def _validate(value: object, expected_type: Any, label: str) -> Any:
    """Return the value as the expected type, or raise an `InputError` that starts with `label`."""
    try:
        return TypeAdapter(expected_type).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{label} cannot be {value!r}: {error.errors()[0]['msg'].lower()}") from None


def _build_section(section: str, values: dict[str, Any]) -> Any:
    """Create a section's dataclass, such as `SparkSettings`, and report an invalid value as `InputError`."""
    try:
        return SECTIONS[section](**values)
    except ValueError as error:
        raise InputError(f"settings of {section}: {error}") from None
