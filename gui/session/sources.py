"""Reading a study's tables one by one, so that each can be shown while the study is still unfinished."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import Settings, nested_model, validate
from obverse.engine.base.task import Task
from obverse.engine.study.analysis import Analysis
from obverse.engine.tables.formats.neighbours import companions, file_state
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.settings import BY_COLUMN, Shaping, Source

if TYPE_CHECKING:
    from obverse.engine.tables.dataset import Dataset


FILTERS = ("keep", "drop", "ranges")


@dataclass(eq=False)
class Part:
    """A source's own files, or those of one of its joins."""

    read: "Dataset | None" = None
    shaped: "Dataset | None" = None
    """After filling down and widening."""
    joined_to: "Dataset | None" = None
    """For a join, the source with the joins before it."""


@dataclass(eq=False)
class SourceTables:
    """A source at each stage that could be reached, so that the stage that failed can be put right."""

    basis: str = ""
    """The options, and the state of the files, that it came from."""
    files: Any = None
    own: Part = field(default_factory=Part)
    joins: dict[str, Part] = field(default_factory=dict)
    """By their keys within the section."""
    joined: "Dataset | None" = None
    """With as many of its joins as could be made, before renaming."""
    derived: "Dataset | None" = None
    """Renamed, and with as many of its new columns as could be made, before recoding."""
    unfiltered: "Dataset | None" = None
    dataset: "Dataset | None" = None
    problem: InputError | None = None
    questions: Sequence[str] = ()
    """About values that can be read in two ways. They stop a run only if their column is used."""

    @property
    def furthest(self) -> "Dataset | None":
        stages = (self.dataset, self.unfiltered, self.derived, self.joined, self.own.read)
        return next((table for table in stages if table is not None), None)


def source_sections(analysis: Analysis, values: Mapping[str, Any]) -> list[str]:
    """The dotted key of every table that the study has, or must have."""

    def within(model: type[Settings], prefix: str) -> Iterator[str]:
        for name, info in model.model_fields.items():
            inner, stated = nested_model(info.annotation), value_at(values, prefix + name)
            if inner is not None and issubclass(inner, Source):
                if stated is not None or info.is_required():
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


def join_keys(stated: Any) -> dict[str, Any]:
    """As `Source.joins`, for a study that may be unfinished."""
    if isinstance(stated, list):
        return {f"join.{place}": join for place, join in enumerate(stated)}
    return {} if stated is None else {"join": stated}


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
            tables.problem = InputError(problem.message, problem.field or key, problem.choices, problem.answers)
        for table in (tables.joined, tables.furthest):
            if table is not None:
                task.check()
                _ = table.frame  # worked out here, so that showing it costs the window nothing
        tables.questions = [] if tables.furthest is None else open_questions(tables.furthest)
    return sources


def _read_stages(tables: SourceTables, options: Mapping[str, Any], folder: Path, key: str, task: Task) -> None:
    from obverse.engine.tables.load import load_table

    loaded: dict[str, Dataset] = {}

    def load(part: Mapping[str, Any], section: str = key) -> "Dataset":
        """A stage that the study states nothing for is the one before it."""
        if (stage := repr((section, part))) not in loaded:
            loaded[stage] = load_table(validate(Source, part, section), folder, task, section)
        return loaded[stage]

    def shape(part: Part, stated: Mapping[str, Any], section: str) -> None:
        part.read = load(_only(stated, Reading.model_fields), section)
        part.shaped = load(_only(stated, Shaping.model_fields), section)

    shape(tables.own, options, key)
    tables.joined, joins = tables.own.shaped, options.get("join")
    unprepared = _only(options, {*Shaping.model_fields, "join"})
    for count, (join_key, join) in enumerate(join_keys(joins).items(), 1):
        tables.joins[join_key] = part = Part(joined_to=tables.joined)
        shape(part, as_dict(join), f"{key}.{join_key}")
        tables.joined = load(unprepared | {"join": joins[:count] if isinstance(joins, list) else joins})
    renamed = _only(options, {*unprepared, "columns"})
    try:
        tables.derived = load(_only(options, {*renamed, "derive"}))
    except InputError:
        # The columns before the faulty one can still be shown and used.
        tables.derived, new = load(renamed), list(as_dict(options.get("derive")).items())
        for count in range(1, len(new)):
            tables.derived = load(renamed | {"derive": dict(new[:count])})
        raise
    tables.unfiltered = load(_only(options, {*renamed, "derive", *BY_COLUMN} - set(FILTERS)))
    tables.dataset = load(options) if options.keys() & set(FILTERS) else tables.unfiltered


def _only(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in keys}


def file_states(section: Any, folder: Path) -> list[tuple[int, int] | None]:
    """The size and date of each file that a section reads, which tell when one is replaced."""
    parts = [section, *as_list(section.get("join"))] if isinstance(section, Mapping) else []
    files = [folder / str(file) for part in parts if isinstance(part, Mapping) for file in as_list(part.get("file"))]
    states = (file_state(path) for file in files for path in (file, *companions(file)))
    return [state and state[:2] for state in states]
