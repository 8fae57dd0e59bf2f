"""The series and regions among some DICOM files, paired by what their headers say, however they are laid out."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from obverse.engine.analyses.imaging.inputs.dicom.regions import frames_of_reference
from obverse.engine.analyses.imaging.inputs.dicom.series import echoes, is_image


@dataclass(frozen=True)
class Entry:
    """A series, one echo of it, or a file of regions."""

    path: Path
    folder: Path
    patient: str
    study: str
    series: frozenset[str]
    """Its own, or those that it refers to."""
    frames: frozenset[str]
    modality: str
    description: str
    echo: str = ""

    @classmethod
    def of(cls, path: Path, folder: Path, own: Any, echo: str = "") -> "Entry":
        referred = [own.SeriesInstanceUID] if is_image(own) else _referred_series(own)
        patient, study, modality, description = (
            str(own.get(key) or "").strip()
            for key in ("PatientID", "StudyInstanceUID", "Modality", "SeriesDescription")
        )
        series, frames = frozenset(map(str, referred)), frozenset(frames_of_reference(own))
        return cls(path, folder, patient, study, series, frames, modality, description, echo)


def _referred_series(own: Any) -> list[str]:
    studies = (
        study
        for frame in own.get("ReferencedFrameOfReferenceSequence", ())
        for study in frame.get("RTReferencedStudySequence", ())
    )
    series = [
        *own.get("ReferencedSeriesSequence", ()),
        *(one for study in studies for one in study.get("RTReferencedSeriesSequence", ())),
    ]
    return [one.SeriesInstanceUID for one in series if "SeriesInstanceUID" in one]


def series_of(folder: Path, headers: dict[Path, Any]) -> list[Entry]:
    """Of one folder's images, without localisers, screenshots and doses. A lone series goes by its folder."""
    by_series: dict[str, dict[Path, Any]] = defaultdict(dict)
    for file, own in headers.items():
        by_series[str(own.get("SeriesInstanceUID"))][file] = own
    found = []
    for files in by_series.values():
        file, own = next(iter(files.items()))
        placed = "ImagePositionPatient" in own or "PerFrameFunctionalGroupsSequence" in own
        if placed and "LOCALIZER" not in own.get("ImageType", ()) and own.get("Modality") != "RTDOSE":
            path, count = folder if len(by_series) == 1 else file, len(echoes(files))
            numbered = [(path.with_name(f"{path.name}#{number}"), f"E{number}") for number in range(1, count + 1)]
            found += [Entry.of(at, folder, own, echo) for at, echo in (numbered if count > 1 else [(path, "")])]
    return found


def paired(images: list[Entry], regions: list[Entry]) -> dict[Path, Path]:
    """Each series' region: the one that refers to it, or else the one in its frame of reference.

    Of copies, the nearest counts. A segmentation is preferred to the structure set that it is published beside.
    """
    by_patient, pairs = defaultdict(list), {}
    for region in regions:
        by_patient[region.patient].append(region)
    copies = Counter((one.series, one.echo) for one in images)
    for image in images:
        copied = copies[image.series, image.echo] > 1
        fits = {
            region.path: (
                bool(region.series & image.series),
                len(Path(os.path.commonpath([image.folder, region.folder])).parts) * copied,
                region.modality == "SEG",
            )
            for region in by_patient[image.patient]
            if region.series & image.series or region.frames & image.frames
        }
        if len(best := [path for path, fit in fits.items() if fit == max(fits.values())]) == 1:
            pairs[image.path] = best[0]
    return pairs


def name_their_patients(images: list[Entry]) -> bool:
    """Not where identifiers are blank, or are one word for everyone, or where a series comes twice."""
    patients, copies = {one.patient for one in images}, Counter((one.series, one.echo) for one in images)
    alike = len(patients) == 1 and len({one.study for one in images}) > 1
    return all(patients) and not alike and max(copies.values(), default=1) == 1
