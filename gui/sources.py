"""Reading a study's tables one by one, so that each can be shown while the study is still unfinished."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obverse.engine.analyses import Analysis
from obverse.engine.errors import InputError
from obverse.engine.settings import nested_model, validate
from obverse.engine.tables.settings import Reading, Source
from obverse.engine.task import Task

if TYPE_CHECKING:
    from obverse.engine.tables.dataset import Dataset


PREPARING = ("columns", "recode", "keep")


@dataclass(eq=False)
class SourceTables:
    """A source at each stage that could be reached, so that the stage that failed can be put right."""

    basis: str = ""
    """The options, and the state of the files, that it came from."""
    stacked: "Dataset | None" = None
    partner: "Dataset | None" = None
    """The table to join."""
    joined: "Dataset | None" = None
    """Before renaming and recoding."""
    dataset: "Dataset | None" = None
    problem: InputError | None = None

    @property
    def furthest(self) -> "Dataset | None":
        return next((table for table in (self.dataset, self.joined, self.stacked) if table is not None), None)


def source_sections(analysis: Analysis) -> list[str]:
    models = {key: nested_model(field.annotation) for key, field in analysis.settings.model_fields.items()}
    return [key for key, model in models.items() if model is not None and issubclass(model, Source)]


def as_list(value: Any) -> list[Any]:
    """A study may give one file, key or level without brackets."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def as_dict(value: Any) -> dict[str, Any]:
    """An unfinished study may hold anything under any key."""
    return dict(value) if isinstance(value, Mapping) else {}


def read_sources(
    analysis: Analysis, values: Mapping[str, Any], folder: Path, earlier: Mapping[str, SourceTables], task: Task
) -> dict[str, SourceTables]:
    """Every section that names a file. Earlier tables are used again where nothing about them has changed."""
    sources = {}
    for key in source_sections(analysis):
        options = _only(as_dict(values.get(key)), Source.model_fields)
        if not options.get("file"):
            continue
        basis = repr((_only(options, options.keys() - {"restricted", "simulated"}), file_states(options, folder)))
        if key in earlier and earlier[key].basis == basis and earlier[key].problem is None:
            sources[key] = earlier[key]
            continue
        sources[key] = tables = SourceTables(basis)
        try:
            _read_stages(tables, options, folder, key, task)
        except InputError as problem:
            tables.problem = InputError(problem.message, problem.field or key)
        for table in (tables.joined, tables.furthest):
            if table is not None:
                task.check()
                _ = table.frame  # worked out here, so that showing it costs the window nothing
    return sources


def _read_stages(tables: SourceTables, options: Mapping[str, Any], folder: Path, key: str, task: Task) -> None:
    from obverse.engine.tables.load import load_table

    def load(part: Mapping[str, Any], key: str) -> "Dataset":
        return load_table(validate(Source, part, key), folder, task, key)

    tables.stacked = joined = load(_only(options, Reading.model_fields), key)
    if "join" in options:
        tables.partner = load(_only(as_dict(options["join"]), Reading.model_fields), f"{key}.join")
        joined = load(_only(options, options.keys() - set(PREPARING)), key)
    tables.joined = joined
    tables.dataset = load(options, key) if options.keys() & set(PREPARING) else joined


def _only(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in keys}


def file_states(section: Any, folder: Path) -> list[tuple[int, int] | None]:
    """The size and date of each file that a section names, which tell when one is replaced."""
    parts = [section, *as_list(section.get("join"))] if isinstance(section, Mapping) else []
    states: list[tuple[int, int] | None] = []
    for file in (file for part in parts if isinstance(part, Mapping) for file in as_list(part.get("file"))):
        try:
            status = (folder / str(file)).stat()
            states.append((status.st_size, status.st_mtime_ns))
        except (OSError, ValueError):
            states.append(None)
    return states
