"""What an export says about itself, for its reader and for the enclave's output checker."""

import re
from collections.abc import Mapping
from pathlib import Path

from obverse.engine.disclosure.release import Release

ABOUT = "about.txt"
FILES_HEADING = "Files that Obverse wrote here (SHA-256)"


def sections(release: Release) -> list[tuple[str, list[str]]]:
    """Headings, each with its paragraphs."""
    result = release.result
    versions, inputs = result.provenance.versions, result.provenance.inputs
    everything = [
        (result.title, [line for line in (result.simulated, result.headline.text) if line]),
        ("Further findings", [finding.text for finding in result.findings]),
        ("Checks", [f"{check.title} ({check.status}): {check.statement.text}" for check in result.checks]),
        *((notes.heading, [statement.text for statement in notes.statements]) for notes in result.notes),
        ("Disclosure rule", [release.rule]),
        ("Withheld", list(release.withheld) or ["Nothing was withheld."]),
        *(
            (f"Columns of '{table.name}': {table.title}", [f"{one.name}: {one.title}" for one in table.columns])
            for table in result.tables
            if not table.plot_only
        ),
        ("Versions", [f"{name} {version}" for name, version in versions.items()]),
        ("Inputs", [f"{name} (SHA-256 {checksum})" if checksum else name for name, checksum in inputs]),
    ]
    return [(heading, lines) for heading, lines in everything if lines]


def write_about(release: Release, files: Mapping[str, str], path: Path) -> None:
    """It ends with the other files' checksums, by which the next export knows them for ours."""
    listing = (FILES_HEADING, [f"{checksum}  {name}" for name, checksum in files.items()])
    blocks = ["\n".join([heading, "-" * len(heading), *lines]) for heading, lines in [*sections(release), listing]]
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def listed_files(path: Path) -> dict[str, str] | None:
    """The names and checksums of an earlier export's files, or None if this is no about.txt of ours."""
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    _, heading, listing = text.rpartition(f"\n{FILES_HEADING}\n")
    if not heading:
        return None
    return {name: checksum for checksum, name in re.findall(r"^([0-9a-f]{64})  (\w[\w.-]*)$", listing, re.MULTILINE)}
