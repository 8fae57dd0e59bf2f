"""Reading a study's tables one by one, so that each can be shown while the study is still unfinished."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obverse.engine.analyses import Analysis
from obverse.engine.errors import InputError
from obverse.engine.settings import nested_model, validate
from obverse.engine.tables.settings import Source
from obverse.engine.task import Task

if TYPE_CHECKING:
    from obverse.engine.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Reading:
    basis: str
    """The options, and the state of the files, that it came from."""
    dataset: "Dataset | None" = None
    problem: InputError | None = None


def source_sections(analysis: Analysis) -> list[str]:
    models = {key: nested_model(field.annotation) for key, field in analysis.settings.model_fields.items()}
    return [key for key, model in models.items() if model is not None and issubclass(model, Source)]


def as_list(value: Any) -> list[Any]:
    """A study may give one file, key or level without brackets."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def reading_options(section: Mapping[str, Any]) -> dict[str, Any]:
    """A section without the columns' roles."""
    return {key: value for key, value in section.items() if key in Source.model_fields}


def read_source(options: Mapping[str, Any], folder: Path, key: str, task: Task) -> "Dataset":
    from obverse.engine.tables.load import load_table

    return load_table(validate(Source, options, key), folder, task, key)


def read_sources(
    analysis: Analysis, values: Mapping[str, Any], folder: Path, earlier: Mapping[str, Reading], task: Task
) -> dict[str, Reading]:
    """Every section that names a file. An earlier reading is used again where nothing about it has changed."""
    readings = {}
    for key in source_sections(analysis):
        section = values.get(key)
        if not isinstance(section, Mapping) or not section.get("file"):
            continue
        options = reading_options(section)
        basis = repr((options, _file_states(options, folder)))
        if key in earlier and earlier[key].basis == basis:
            readings[key] = earlier[key]
            continue
        try:
            readings[key] = Reading(basis, dataset=read_source(options, folder, key, task))
        except InputError as problem:
            readings[key] = Reading(basis, problem=InputError(problem.message, problem.field or key))
    return readings


def _file_states(options: Mapping[str, Any], folder: Path) -> list[tuple[int, int] | None]:
    parts = [options, *(join for join in as_list(options.get("join")) if isinstance(join, Mapping))]
    states: list[tuple[int, int] | None] = []
    for file in (file for part in parts for file in as_list(part.get("file"))):
        try:
            status = (folder / str(file)).stat()
            states.append((status.st_ctime_ns, status.st_mtime_ns))
        except OSError:
            states.append(None)
    return states
