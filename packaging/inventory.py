"""What an installer holds: a CycloneDX bill of materials, and the licences of others' work."""

import json
import re
from importlib.metadata import Distribution, distributions
from pathlib import Path

PREFACE = """Third-party software in Obverse

Qt and PySide6 are used under the GNU Lesser General Public License, version 3, whose text ends this file. They are
unmodified shared libraries in the folder PySide6, and you may replace them with other builds of the same major version.
Their source is at https://code.qt.io, under the tag of the version given below.
"""


def _licence(package: Distribution) -> str:
    about = package.metadata
    classified = [own.rpartition(" :: ")[2] for own in about.get_all("Classifier") or () if own.startswith("License")]
    return (
        about.get("License-Expression")
        or ", ".join(classified)
        or (about.get("License") or "See its notice").splitlines()[0]
    )


def write_inventory(packages: Path, records: list[dict[str, str]], folder: Path) -> None:
    """`records` are conda's, of the interpreter and the system libraries."""
    parts: dict[str, tuple[str, str, str, list[Path]]] = {}
    for package in distributions(path=[str(packages)]):
        named = [file for file in package.files or () if re.search(r"(?i)licen[cs]e|copying|notice", str(file))]
        files = [Path(str(file.locate())) for file in named if ".dist-info" in str(file)]
        name = re.sub(r"[-_.]+", "-", package.name).lower()
        parts[f"pkg:pypi/{name}@{package.version}"] = package.name, package.version, _licence(package), files
    for own in records:
        files = sorted(Path(own["extracted_package_dir"], "info", "licenses").rglob("*"))
        address = f"pkg:conda/{own['name']}@{own['version']}?build={own['build']}&channel=conda-forge"
        parts[address] = own["name"], own["version"], own.get("license") or "See its notice", files
    components = {
        name if name == "obverse" else address: {
            "type": "library",
            "name": name,
            "version": version,
            "purl": address,
            "licenses": [{"license": {"name": licence}}],
        }
        for address, (name, version, licence, _) in sorted(parts.items())
    }
    product = {"type": "application", "name": "obverse", "version": components.pop("obverse")["version"]}
    bill = {"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1, "metadata": {"component": product}}
    (folder / "cdx.json").write_text(json.dumps(bill | {"components": list(components.values())}, indent=1))
    notices = [PREFACE]
    for name, version, licence, files in (parts[address] for address in components):
        notices.append(f"{'=' * 80}\n{name} {version}: {licence}\n")
        notices += [file.read_text(encoding="utf-8", errors="replace") for file in files if file.is_file()]
    notices += [Path("/usr/share/common-licenses", name).read_text() for name in ("LGPL-3", "GPL-3")]
    (folder / "notices.txt").write_text("\n".join(notices), encoding="utf-8")
