"""Reading a study's tables one by one, so that each can be shown while the study is still unfinished."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import Settings, nested_model, validate
from obverse.engine.base.task import Task
from obverse.engine.study.analysis import Analysis
from obverse.engine.tables.formats.neighbours import companions, file_state
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.settings import BY_COLUMN, Source

if TYPE_CHECKING:
    from obverse.engine.tables.dataset import Dataset


FILTERS = ("keep", "drop", "ranges")
PREPARING = ("columns", *BY_COLUMN)


@dataclass(eq=False)
class SourceTables:
    """A source at each stage that could be reached, so that the stage that failed can be put right."""

    basis: str = ""
    """The options, and the state of the files, that it came from."""
    files: Any = None
    stacked: "Dataset | None" = None
    partner: "Dataset | None" = None
    """The table to join."""
    joined: "Dataset | None" = None
    """Before renaming and recoding."""
    unfiltered: "Dataset | None" = None
    dataset: "Dataset | None" = None
    problem: InputError | None = None
    questions: Sequence[str] = ()
    """About values that can be read in two ways. They stop a run only if their column is used."""

    @property
    def furthest(self) -> "Dataset | None":
        stages = (self.dataset, self.unfiltered, self.joined, self.stacked)
        return next((table for table in stages if table is not None), None)


def source_sections(analysis: Analysis, values: Mapping[str, Any]) -> list[str]:
    """The dotted key of every table that the study has, or must have."""

    def within(model: type[Settings], prefix: str) -> Iterator[str]:
        for name, field in model.model_fields.items():
            inner, stated = nested_model(field.annotation), value_at(values, prefix + name)
            if inner is not None and issubclass(inner, Source):
                if stated is not None or field.is_required():
                    yield prefix + name
            elif inner is not None and isinstance(stated, list):
                for place in range(len(stated)):
                    yield from within(inner, f"{prefix}{name}.{place}.")
            elif inner is not None and stated is not None:
                yield from within(inner, f"{prefix}{name}.")

    return list(within(analysis.settings, ""))


def value_at(values: Any, key: str, default: Any = None) -> Any:
    for name in key.split("."):
        if isinstance(values, list) and name.isdecimal() and int(name) < len(values):
            values = values[int(name)]
        elif isinstance(values, Mapping) and name in values:
            values = values[name]
        else:
            return default
    return values


def as_list(value: Any) -> list[Any]:
    """A study may give one file, key or level without brackets."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def as_dict(value: Any) -> dict[str, Any]:
    """An unfinished study may hold anything under any key."""
    return dict(value) if isinstance(value, Mapping) else {}


def read_sources(
    analysis: Analysis, values: Mapping[str, Any], folder: Path, earlier: Mapping[str, SourceTables], task: Task
) -> dict[str, SourceTables]:
    """Every section that names a file. Earlier tables are used again where nothing about them has changed."""
    from obverse.engine.tables.description import open_questions

    sources = {}
    for key in source_sections(analysis, values):
        options = _only(as_dict(value_at(values, key)), Source.model_fields)
        if not options.get("file"):
            continue
        basis = repr((_only(options, options.keys() - {"restricted", "simulated"}), file_states(options, folder)))
        if key in earlier and earlier[key].basis == basis and earlier[key].problem is None:
            sources[key] = earlier[key]
            continue
        sources[key] = tables = SourceTables(basis, options["file"])
        try:
            _read_stages(tables, options, folder, key, task)
        except InputError as problem:
            tables.problem = InputError(problem.message, problem.field or key, problem.choices)
        for table in (tables.joined, tables.furthest):
            if table is not None:
                task.check()
                _ = table.frame  # worked out here, so that showing it costs the window nothing
        tables.questions = [] if tables.furthest is None else open_questions(tables.furthest)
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
    unfiltered = _only(options, options.keys() - set(FILTERS))
    tables.unfiltered = load(unfiltered, key) if unfiltered.keys() & set(PREPARING) else joined
    tables.dataset = load(options, key) if options.keys() & set(FILTERS) else tables.unfiltered


def _only(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in keys}


def file_states(section: Any, folder: Path) -> list[tuple[int, int] | None]:
    """The size and date of each file that a section reads, which tell when one is replaced."""
    parts = [section, *as_list(section.get("join"))] if isinstance(section, Mapping) else []
    files = [folder / str(file) for part in parts if isinstance(part, Mapping) for file in as_list(part.get("file"))]
    states = (file_state(path) for file in files for path in (file, *companions(file)))
    return [state and state[:2] for state in states]
