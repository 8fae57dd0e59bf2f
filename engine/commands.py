"""The command line. Nothing here imports Qt, and each command imports only what it uses."""

import argparse
import sys
from pathlib import Path

from obverse.engine.analyses import ANALYSES
from obverse.engine.errors import InputError
from obverse.engine.task import Progress, Task

BAD_INPUT = 2
INTERRUPTED = 130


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
    example.add_argument("example", choices=[analysis.example for analysis in ANALYSES])
    example.add_argument("folder", type=Path, metavar="DIR")
    example.set_defaults(command=_example)

    if len(words) == 1 and words[0] not in commands.choices and not words[0].startswith("-"):
        return argparse.Namespace(command=None, study=Path(words[0]))
    arguments = parser.parse_args(words)
    if arguments.name is None:
        return argparse.Namespace(command=_version if arguments.version else None, study=None)
    return arguments


def execute(arguments: argparse.Namespace) -> int:
    try:
        arguments.command(arguments)
    except InputError as problem:
        print(f"obverse: {problem.message}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("obverse: stopped.", file=sys.stderr)
        return INTERRUPTED
    return 0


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
    from obverse.engine.export.folder import check_folder, export_result
    from obverse.engine.files import ensure_writable
    from obverse.engine.study import load_study
    from obverse.engine.work import WorkFolder

    study = load_study(arguments.study)
    steps, task = study.analysis.steps, Task(_ProgressLines())
    # Reading is quick and quiet, so that bad input gets one message and leaves nothing behind.
    prepared = steps.prepare(study, Task())
    if arguments.work and arguments.work.resolve().is_relative_to(arguments.out.resolve()):
        raise InputError("The work folder holds restricted fits, so it cannot be inside the output folder.")
    check_folder(arguments.out, study.input_files())
    if arguments.work:
        ensure_writable(arguments.work, private=True)
    result = steps.summarise(prepared, steps.fit(prepared, WorkFolder(arguments.work), task), task)
    exported = export_result(
        result, arguments.out, study.settings.export, draws=arguments.draws, records=arguments.records, task=task
    )
    # Standard output often ends up in a log, so it says only what may leave.
    released = exported.release.result
    concerns = [f"{check.title}: {check.statement.text}" for check in released.checks if check.status != "pass"]
    lines = [released.simulated, released.headline.text, *concerns, *exported.withheld]
    print(*filter(None, lines), f"Wrote {len(exported.files)} files to {arguments.out}", sep="\n")


def _example(arguments: argparse.Namespace) -> None:
    from obverse.engine.examples import copy_example

    analysis = next(analysis for analysis in ANALYSES if analysis.example == arguments.example)
    print(copy_example(analysis, arguments.folder))


def _version(_: argparse.Namespace) -> None:
    from obverse.engine.provenance import version

    print(f"Obverse {version('obverse')}")
