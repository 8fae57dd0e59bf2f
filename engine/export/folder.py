"""Exporting a result to a folder: all of it or, after a failure or Cancel, none of it."""

import itertools
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from obverse.engine.base.errors import InputError
from obverse.engine.base.files import replacing, sha256, writing
from obverse.engine.base.task import Task
from obverse.engine.base.threads import in_threads
from obverse.engine.base.wording import suggestion
from obverse.engine.disclosure.release import Release, record_of, release
from obverse.engine.export import writers
from obverse.engine.export.about import ABOUT, listed_files, write_about
from obverse.engine.export.checker_sheet import CHECKER_SHEET, checker_sheet
from obverse.engine.export.settings import ExportSettings, export_settings
from obverse.engine.results.presentation import unused_edits
from obverse.engine.results.result import Result, Table, labels_in

WORKBOOK, STUDY_COPY = "tables.xlsx", "study.toml"
PREVIOUS = "previous-export"
THREADS = 3
"""One draws while the others turn drawings into pixels. More would only hold more images in memory."""


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]
    release: Release
    set_aside: tuple[Path, ...] = ()
    """The new names of files that were in the way, and that someone else had written or changed."""
    warning: str = ""

    @property
    def withheld(self) -> tuple[str, ...]:
        return self.release.withheld


def export_result(
    result: Result,
    folder: str | Path,
    settings: ExportSettings | None = None,
    *,
    draws: bool = False,
    records: bool = False,
    task: Task | None = None,
) -> Exported:
    """Write what may leave of a result, in place of any earlier export in the folder.

    Parameters
    ----------
    result : Result
        As `run_study` returned it. The disclosure rules are applied here.
    folder : str or Path
        Made if need be. It gets the whole package or, after a failure, stays as it was.
    settings : ExportSettings, optional
        The study's own ``[export]`` section holds for every key that this does not state.
    draws : bool
        Also write the posterior draws, as ``posterior.nc``.
    records : bool
        Also write the tables about single people.
    task : Task, optional
        To watch progress, or cancel.

    Returns
    -------
    Exported
        The `files` written, and in `withheld` a sentence for each kind of value that was kept back.
    """
    settings = export_settings(result.provenance.settings, settings)
    task = task or Task()
    return write_release(
        result, release(result, records, task, settings.disclosure), Path(folder), settings, draws, task
    )


def write_release(
    result: Result, released: Release, folder: Path, settings: ExportSettings, draws: bool, task: Task
) -> Exported:
    """Only `released` is written. The result says which figures exist, and which files are inputs."""
    _check_charts(result, settings)
    plan = _plan(released, settings, draws, task)
    names = [*plan, ABOUT]
    with _staging(folder) as stage:
        displaced = _displaced(folder, names, {checksum for _, checksum in result.provenance.inputs})
        # Images first, so that the threads work on different figures and none waits for another's drawing.
        order = sorted(plan, key=lambda name: not name.endswith((".png", ".tiff")))
        with in_threads(lambda name: plan[name](), order, THREADS) as contents:
            for done, name in enumerate(order):
                task.report("Exporting", done / len(names), name)
                with replacing(stage / name) as draft, writing(folder / name):
                    draft.write_bytes(next(contents))
        with replacing(stage / ABOUT) as draft, writing(folder / ABOUT):
            write_about(released, {name: sha256(stage / name) for name in plan}, draft)
        task.check()
        set_aside = {name: _unused_name(folder / name) for name, ours in displaced.items() if not ours}
        previous = [name for name, ours in displaced.items() if ours]
        with _recording(result, released, folder, stage), _keeping_previous(folder, previous, stage):
            _move_all(
                [(folder / name, set_aside.get(name, stage / f"old-{name}")) for name in displaced]
                + [(stage / name, folder / name) for name in names],
                folder,
            )
    warning = " ".join([*unused_edits(result), _font_warning(released, settings)]).strip()
    return Exported(tuple(folder / name for name in names), released, tuple(set_aside.values()), warning)


def _font_warning(released: Release, settings: ExportSettings) -> str:
    if not (settings.figures or settings.report):
        return ""
    from obverse.engine.figures.lettering import unprintable

    result = released.result
    labels = (label for table in result.tables for label in labels_in(table))
    if lacking := unprintable(" ".join([result.title, repr(result.charts), *labels])):
        return f"No font on this computer has {lacking[:12]}, so figures and the PDF show boxes in their place."
    return ""


def _recording(result: Result, released: Release, folder: Path, stage: Path) -> AbstractContextManager[None]:
    if released.told is None or (record := record_of(result)) is None:
        return nullcontext()
    return record.adding(released.told, folder, result.title, released.profile.title, sha256(stage / ABOUT))


def copy_figure(result: Result, released: Release, name: str, settings: ExportSettings) -> bytes:
    """As PNG, for the clipboard. It can leave from there, and so is recorded like a package."""
    from obverse.engine.export.drawings import Drawings

    require_released(released, name)
    image = Drawings(released).file(name, settings, "png")
    if released.told is not None and (record := record_of(result)) is not None:
        with record.adding(released.told, None, result.title, released.profile.title, ""):
            pass
    return image


def require_released(released: Release, name: str) -> None:
    if name not in released.result.figure_names:
        raise InputError("This figure cannot leave: it shows single people, or only withheld values.")


def check_folder(folder: str | Path, input_paths: Iterable[str | Path]) -> None:
    """Refuse, before a long fit, a folder that cannot be written or where an output might replace an input.

    The tables' names are not known yet, so any CSV input in the folder counts.
    """
    folder = Path(folder)
    with _staging(folder):
        for path in map(Path, input_paths):
            twin = folder / path.name
            like_an_output = path.suffix.lower() == ".csv" or path.name.lower() == WORKBOOK
            if like_an_output and twin.exists() and path.exists() and twin.samefile(path):
                raise _holds_input(twin)


def _check_charts(result: Result, settings: ExportSettings) -> None:
    names = [chart.name for chart in result.charts]
    for name in settings.charts or ():
        if name not in names:
            raise InputError(f"There is no figure named '{name}' to export. {suggestion(name, names)}", "export.charts")


def csv_name(table: Table) -> str:
    return f"figure-data-{table.name}.csv" if table.plot_only else f"{table.name}.csv"


def _text(make: Callable[..., str], *arguments: object) -> Callable[[], bytes]:
    return lambda: make(*arguments).encode()


def _plan(released: Release, settings: ExportSettings, draws: bool, task: Task) -> dict[str, Callable[[], bytes]]:
    """Each file's name, and what makes its content."""
    from obverse.engine.export.drawings import Drawings
    from obverse.engine.export.report import Report

    result, drawings = released.result, Drawings(released)
    plan: dict[str, Callable[[], bytes]] = {}
    holding: dict[str, tuple[str, list[str]]] = {}

    def add(name: str, make: Callable[[], bytes], what: str, tables: Iterable[str] = ()) -> None:
        plan[name], holding[name] = make, (what, list(tables))

    charts = [chart for chart in result.charts if settings.wants(chart)]
    for chart, suffix in itertools.product(charts, settings.figures):
        make = partial(drawings.file, chart.name, settings, suffix)
        add(
            f"{chart.name}.{suffix}",
            make,
            "Figure",
            (layer.table for part in drawings.parts(chart.name) for layer in part.layers),
        )
    drawn = {layer.table for chart in charts for part in drawings.parts(chart.name) for layer in part.layers}
    for table in result.tables:
        if table.name == writers.SUMMARY:
            add("summary.json", _text(writers.summary_text, released), "Table", [table.name])
        elif table.name in drawn or (
            "csv" in settings.tables
            and not table.plot_only
            and (table.in_report or table is result.tables[0] or not settings.main_only)
        ):
            add(csv_name(table), _text(writers.csv_text, released, table.name), "Table", [table.name])
    add(STUDY_COPY, _text(writers.study_text, released, settings), "Settings")
    if "xlsx" in settings.tables:
        sheets = (table.name for table in result.tables if not table.plot_only)
        add(WORKBOOK, partial(writers.workbook, released, task), "Workbook", sheets)
    report = Report(released, drawings, settings, task)
    for kind in settings.report:
        add(f"report.{kind}", getattr(report, kind), "Report", result)
    if draws and result.draws:
        add("posterior.nc", partial(writers.draws_file, released), "Posterior draws", [result.tables[0].name])
    holding[ABOUT] = ("Findings and notes", list(result))
    return {CHECKER_SHEET: _text(checker_sheet, released, holding), **plan}


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder inside the destination, so that moving files out of it is a rename."""
    stage = folder / f".{uuid.uuid4().hex[:12]}.part"
    with writing(folder):
        made = [place for place in (folder, *folder.parents) if not place.exists()]
        try:
            stage.mkdir(parents=True)
            yield stage
        finally:
            shutil.rmtree(stage, ignore_errors=True)
            for place in made:
                with suppress(OSError):  # it holds the finished export
                    place.rmdir()


@contextmanager
def _keeping_previous(folder: Path, names: list[str], stage: Path) -> Iterator[None]:
    """Files are swapped one by one, so a whole copy of the last export stands by in case the process is killed."""
    kept, standing = folder / PREVIOUS, (folder / PREVIOUS).exists()
    if names and not standing:
        (stage / PREVIOUS).mkdir()
        for name in names:
            shutil.copyfile(folder / name, stage / PREVIOUS / name)
        (stage / PREVIOUS).replace(kept)
    try:
        yield
        standing = standing and listed_files(kept / ABOUT) is None
    finally:
        if kept.exists() and not standing:
            kept.replace(stage / "superseded")
    for left in folder.glob(f".{'[0-9a-f]' * 12}.part"):
        shutil.rmtree(left, ignore_errors=True)


def _displaced(folder: Path, names: list[str], inputs: set[str]) -> dict[str, bool]:
    """The files that must go, old outputs included, and whether each is just as an earlier export wrote it."""
    earlier = listed_files(folder / ABOUT)
    displaced = {}
    for name in dict.fromkeys([*names, *(earlier or ())]):
        path = folder / name
        if path.is_dir() and name in names:
            raise InputError(f"Cannot write {path}: a folder has that name. Choose another folder for the export.")
        if not path.is_file():
            continue
        checksum = sha256(path)
        if checksum not in inputs:
            displaced[name] = earlier is not None and (name == ABOUT or earlier.get(name) == checksum)
        elif name in names:
            raise _holds_input(path)
    return displaced


def _move_all(moves: list[tuple[Path, Path]], folder: Path) -> None:
    """If one fails, as when Excel holds a file open, those before it are undone."""
    done = []
    try:
        for source, destination in moves:
            with writing(source if source.parent == folder else destination):
                source.replace(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        raise


def _unused_name(path: Path) -> Path:
    names = (path.with_name(f"outdated-{number}-{path.name}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def _holds_input(path: Path) -> InputError:
    return InputError(
        f"{path.parent} holds this study's input {path.name}, which an export could overwrite. "
        "Choose another folder for the export."
    )
