"""The command line. Nothing here imports Qt, and each command imports only what it uses."""

import argparse
import json
import re
import sys
from contextlib import suppress
from pathlib import Path

from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Progress, Task

FAILED, BAD_INPUT = 1, 2
INTERRUPTED = 130
_READING = {
    "member": ("NAME", "the file to read in a zip archive"),
    "sheet": ("NAME", "the sheet to read in a workbook"),
    "encoding": ("NAME", "such as cp1250"),
    "separator": ("MARK", "a character, or comma, semicolon, tab, pipe or space"),
    "widths": ("N,N,...", "the characters in each field of a fixed-width file"),
    "decimal": ("MARK", "a point or a comma"),
    "date_order": ("ORDER", "'day first' or 'month first'"),
    "swapped_dates": ("true|false", "whether a spreadsheet swapped day and month in the dates that it converted"),
    "first_year": ("YEAR", "the earliest year that a two-digit year can mean"),
    "age_columns": ("true|false", "whether a column for each age band becomes a row for each"),
    "header_row": ("ROW", "counted from 1, or 0 for none"),
}


def parse(words: list[str]) -> argparse.Namespace:
    """`command` is None where the window is wanted, and then `study` is the file to open, if any."""
    parser = argparse.ArgumentParser(
        prog="obverse",
        usage="obverse [STUDY]\n       obverse COMMAND ...",
        description="With no command, opens the window, on STUDY if one is given.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", dest="name", prog="obverse", metavar="COMMAND")

    run = commands.add_parser("run", help="run a study and export its results, with no window")
    run.add_argument("study", type=Path, metavar="STUDY")
    run.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    run.add_argument(
        "--work", type=Path, metavar="DIR", help="keep fits here and reuse them; as restricted as the inputs"
    )
    run.add_argument("--draws", action="store_true", help="also write the posterior draws")
    run.add_argument("--records", action="store_true", help="also write tables about single people")
    run.set_defaults(command=_run)

    example = commands.add_parser("example", help="copy a bundled study and its data")
    example.add_argument("example", choices=[name for analysis in ANALYSES for name in analysis.examples])
    example.add_argument("folder", type=Path, metavar="DIR")
    example.set_defaults(command=_example)

    verify = commands.add_parser("verify", help="check an export against its checksums")
    verify.add_argument("folder", type=Path, metavar="DIR")
    verify.add_argument("--study", type=Path, metavar="STUDY", help="also run this study again, and compare")
    verify.set_defaults(command=_verify)

    releases = commands.add_parser("releases", help="list the earlier packages that a study's are protected against")
    releases.add_argument("study", type=Path, metavar="STUDY")
    for flag, words_of_help in (("--never-left", "say that these never left the enclave"), ("--left", "undo that")):
        releases.add_argument(flag, type=int, nargs="+", default=[], metavar="N", help=words_of_help)
    releases.set_defaults(command=_releases)

    commands.add_parser("selftest", help="check this installation against stored values").set_defaults(
        command=_selftest
    )

    purge = commands.add_parser("purge", help="delete a study's stored fits and recovery file")
    purge.add_argument("study", type=Path, metavar="STUDY")
    purge.set_defaults(command=_purge)

    pair = commands.add_parser("pair", help="make a table of the images and masks in a folder")
    pair.add_argument("folder", type=Path, metavar="DIR")
    pair.add_argument("--out", type=Path, required=True, metavar="CSV", help="the table, which must not exist yet")
    pair.set_defaults(command=_pair)

    inspect = commands.add_parser("inspect", help="show how a table is read")
    inspect.add_argument("file", type=Path, metavar="FILE")
    inspect.add_argument("--csv", action="store_true", help="print the table as read, with missing values empty")
    for key, (metavar, words_of_help) in _READING.items():
        inspect.add_argument(f"--{key.replace('_', '-')}", metavar=metavar, help=words_of_help)
    inspect.set_defaults(command=_inspect)

    if len(words) == 1 and words[0] not in commands.choices and not words[0].startswith("-"):
        return argparse.Namespace(command=None, study=Path(words[0]))
    arguments = parser.parse_args(words)
    if arguments.name is None:
        return argparse.Namespace(command=_version if arguments.version else None, study=None)
    return arguments


def execute(arguments: argparse.Namespace) -> int:
    try:
        return int(arguments.command(arguments) or 0)
    except InputError as problem:
        print(f"obverse: {problem}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("obverse: stopped.", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:  # noqa: BLE001
        from obverse.engine.base.faults import log_fault

        print(f"obverse: a fault of its own ({type(error).__name__}) stopped this. {log_fault(error)}", file=sys.stderr)
        return FAILED


class _ProgressLines:
    """A line for each stage and each fifth of it, so that a log stays short."""

    def __init__(self) -> None:
        self._shown: set[tuple[str, int]] = set()

    def __call__(self, progress: Progress) -> None:
        step = (progress.stage, int(5 * (progress.fraction or 0)))
        if step not in self._shown:
            self._shown.add(step)
            done = f" {progress.fraction:.0%}" if progress.fraction else ""
            print(f"{progress.stage}{done}{f' ({progress.detail})' if progress.detail else ''}", file=sys.stderr)


def _run(arguments: argparse.Namespace) -> None:
    from obverse.engine.analyses.studies import load_study
    from obverse.engine.base.files import ensure_writable
    from obverse.engine.disclosure.profiles import policy
    from obverse.engine.export.folder import check_folder, export_result
    from obverse.engine.study.run import result_of
    from obverse.engine.study.work import WorkFolder

    study = load_study(arguments.study)
    steps, task = study.analysis.steps, Task(_ProgressLines())
    # Reading is quick and quiet, so that bad input gets one message and leaves nothing behind.
    prepared = steps.prepare(study, Task())
    if arguments.work and arguments.work.resolve().is_relative_to(arguments.out.resolve()):
        raise InputError("The work folder holds restricted fits, so it cannot be inside the output folder.")
    policy().choose(study.settings.export.disclosure)
    check_folder(arguments.out, study.input_files())
    if arguments.work:
        ensure_writable(arguments.work, private=True)
    result = result_of(study, prepared, work := WorkFolder(arguments.work), task)
    if work.damaged:
        print("A stored fit was damaged, and has been made again.", file=sys.stderr)
    exported = export_result(
        result, arguments.out, study.settings.export, draws=arguments.draws, records=arguments.records, task=task
    )
    # Standard output often ends up in a log, so it says only what may leave.
    released = exported.release.result
    concerns = [f"{check.title}: {check.statement.text}" for check in released.checks if check.status != "pass"]
    lines = [
        released.simulated,
        released.headline.text,
        *(one.text for one in released.findings),
        *concerns,
        *exported.withheld,
    ]
    print(*filter(None, lines), f"Wrote {len(exported.files)} files to {arguments.out}", sep="\n")
    if exported.warning:
        print(exported.warning, file=sys.stderr)
    if merge := exported.release.merge:
        keys = " and ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in merge.changes.items())
        print(f"{merge.title}: set {keys}.", file=sys.stderr)


def _releases(arguments: argparse.Namespace) -> None:
    from obverse.engine.analyses.studies import load_study
    from obverse.engine.disclosure.record import Record

    study = load_study(arguments.study)
    packages = dict(enumerate(Record(study.folder, study.input_files()).packages(), 1))
    for numbers, left in ((arguments.never_left, False), (arguments.left, True)):
        for number in numbers:
            if number not in packages:
                raise InputError(f"There is no package {number} in the record, which has {len(packages)}.")
            packages[number] = packages[number].marked(left)
    for number, one in packages.items():
        print(f"{number}  {one.day}  {'left' if one.left else 'never left'}  {one.title}  {one.folder}")
    if not packages:
        print("No package from restricted inputs has been recorded for this study's folder or files.")


def _example(arguments: argparse.Namespace) -> None:
    from obverse.engine.analyses.examples import copy_example, example_study

    analysis = next(analysis for analysis in ANALYSES if arguments.example in analysis.examples)
    print(copy_example(example_study(analysis, arguments.example), arguments.folder))


def _verify(arguments: argparse.Namespace) -> int:
    from obverse.engine.analyses.studies import load_study
    from obverse.engine.base.files import sha256
    from obverse.engine.cli.verify import verify
    from obverse.engine.export.about import ABOUT

    if faults := verify(arguments.folder, arguments.study and load_study(arguments.study), Task(_ProgressLines())):
        print(*faults, sep="\n")
        return FAILED
    rerun = ", and the tables match a new run" if arguments.study else ""
    print(f"Every file matches its checksum{rerun}.")
    print(f"The list of checksums, {ABOUT}, has the SHA-256 {sha256(arguments.folder / ABOUT)}.")
    return 0


def _selftest(_: argparse.Namespace) -> int:
    from obverse.engine.cli.selftest import selftest

    return 0 if selftest(lambda line: print(line, flush=True)) else FAILED


def _purge(arguments: argparse.Namespace) -> None:
    from obverse.engine.study.study import work_folder
    from obverse.engine.study.work import WorkFolder

    found = (folder := work_folder(arguments.study)).exists()
    WorkFolder(folder).purge()
    print(f"Deleted {folder}." if found else f"There is no {folder}.")


def _pair(arguments: argparse.Namespace) -> None:
    from obverse.engine.analyses.imaging.inputs.pairing import write_pairs

    if arguments.out.exists():
        raise InputError(f"{arguments.out} already exists. Choose another name.")
    pairs = write_pairs(arguments.folder, arguments.out, Task())
    print(f"Wrote {arguments.out}: {len(pairs):,} images, {(pairs['mask'] == '').sum():,} of them without a mask.")


def _inspect(arguments: argparse.Namespace) -> None:
    from obverse.engine.cli.inspection import as_csv, summary
    from obverse.engine.tables.load import read_table

    try:
        table = read_table(arguments.file, **{key: getattr(arguments, key) for key in _READING})
        # Whatever the console's own encoding, no cell may be lost. A reader such as `head` may stop listening.
        with suppress(BrokenPipeError):
            for text in as_csv(table) if arguments.csv else [f"{_with_flags(summary(table))}\n"]:
                sys.stdout.buffer.write(text.encode())
                sys.stdout.buffer.flush()
    except InputError as problem:
        raise InputError(_with_flags(problem.message)) from None


def _with_flags(advice: str) -> str:
    """Advice names a study's keys, which here are options."""
    named = rf"\b([Ss]et|its|or) '({'|'.join(_READING)})'"
    return re.sub(named, lambda found: f"{found[1]} --{found[2].replace('_', '-')}", advice)


def _version(_: argparse.Namespace) -> None:
    from obverse.engine.base.versions import version

    print(f"Obverse {version('obverse')}")
