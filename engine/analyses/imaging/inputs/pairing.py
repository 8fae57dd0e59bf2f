"""Making a table of patients from a folder, by pairing each image with its mask: by DICOM headers, or else by path."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from obverse.engine.analyses.imaging.inputs.dicom import catalogue
from obverse.engine.analyses.imaging.inputs.dicom.series import REGIONS, header, is_image
from obverse.engine.analyses.imaging.inputs.files import SUFFIXES
from obverse.engine.base.errors import InputError
from obverse.engine.base.files import replacing
from obverse.engine.base.task import Task
from obverse.engine.export.formula_escaping import inert_frame
from obverse.engine.study.study import relative_path

_MASK = r"(masks?|labels?|seg|segs|segmentations?|rois?|rtstruct)(tr)?"
_IMAGE = r"(images?|img|scans?|dicom|mri?)(tr)?"
_SEQUENCE = r"(ce)?t[12](w|c|ce|gd|fs|post|pre)?|flair|adc|dwi|dce|pd|stir"


@dataclass(frozen=True)
class _Name:
    patient: tuple[str, ...]
    sequence: tuple[str, ...]

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        """The patient's words that hold a digit, whose order matters."""
        return tuple(word.lower() for word in self.patient if not word.isalpha())

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word.lower() for word in self.patient if word.isalpha())

    @property
    def who(self) -> object:
        return self.numbers, self.words


def _words(path: Path, folder: Path) -> list[list[str]]:
    return [re.findall(r"[^\W_]+(?:-\d+)?", part) for part in path.relative_to(folder).parts]


def _scan(folder: Path, task: Task) -> tuple[dict[Path, _Name], dict[Path, _Name], dict[Path, catalogue.Entry]]:
    """The images and the masks, with the words of their paths; and what the headers say of those that are DICOM."""
    images, masks, entries = dict[Path, _Name](), dict[Path, _Name](), list[catalogue.Entry]()
    for inner, _, names in sorted(folder.walk()):
        slices = {}
        for file in (inner / name for name in sorted(names) if not name.startswith(".")):
            task.check()
            if suffix := next((own for own in SUFFIXES if file.name.lower().endswith(own)), ""):
                parts = _words(file.with_name(file.name[: -len(suffix)]), folder)
                is_mask = any(re.fullmatch(_MASK, word.lower()) for words in parts for word in words)
                (masks if is_mask else images)[file] = _name(parts)
            elif is_image(own := header(file)):
                slices[file] = own
            elif own is not None and own.get("Modality") in REGIONS:
                entries.append(catalogue.Entry.of(file, inner, own))
        entries += catalogue.series_of(inner, slices)
    for entry in entries:
        (masks if entry.modality in REGIONS else images)[entry.path] = _name(_words(entry.folder, folder))
    return dict(sorted(images.items())), masks, {entry.path: entry for entry in entries}


def _name(parts: list[list[str]]) -> _Name:
    """A file's name often repeats its folder's, and that is said once. Other repeats count: P_1_1 is not P_1."""
    patient: list[str] = []
    for words in parts:
        own = [word for word in words if not re.fullmatch(f"{_MASK}|{_IMAGE}|{_SEQUENCE}", word.lower())]
        repeats = (size for size in range(len(own), 0, -1) if _key(own[:size]) in _key(patient))
        patient += own[next(repeats, 0) :]
    sequence = (word.upper() for words in parts for word in words if re.fullmatch(_SEQUENCE, word.lower()))
    return _Name(tuple(patient), tuple(dict.fromkeys(sequence)))


def _key(words: Sequence[str]) -> str:
    """One lies in another only as a run of whole words."""
    return "".join(f"/{word.lower()}" for word in words) + "/"


def _fit(image: _Name, mask: _Name) -> tuple[int, ...] | None:
    """How much of the image's name the mask's holds; None if it is not of that image."""
    ours, theirs = image.numbers, mask.numbers
    # A bare number must come first: the mask 1 is not that of the image 2_1.
    inside = ours[: len(theirs)] == theirs or (_key(theirs) in _key(ours) and not "".join(theirs).isdecimal())
    if not set(mask.sequence) <= set(image.sequence) or bool(image.patient) != bool(mask.patient):
        return None
    if inside and mask.words <= image.words:
        return 1, len(theirs), len(mask.words), len(mask.sequence)
    return (0, len(mask.sequence)) if theirs[: len(ours)] == ours and image.words <= mask.words else None


def _pair(images: dict[Path, _Name], masks: dict[Path, _Name]) -> dict[Path, Path]:
    """A mask that fits several patients goes to the one that it fits best."""
    by_number = defaultdict(list)
    for path, mask in masks.items():
        by_number[mask.numbers[:1]].append(path)
    fits: dict[Path, dict[Path, tuple[int, ...]]] = {}
    for path, image in images.items():
        near = (mask for start in {(), *zip(image.numbers)} for mask in by_number[start]) if image.numbers else masks
        fits[path] = {mask: fit for mask in near if (fit := _fit(image, masks[mask]))}
    owned = {mask for path, own in fits.items() for mask in own if masks[mask].who == images[path].who}
    pairs = {}
    for path, own in fits.items():
        free = {mask: fit for mask, fit in own.items() if mask not in owned or masks[mask].who == images[path].who}
        if len(best := [mask for mask, fit in free.items() if fit == max(free.values())]) == 1:
            pairs[path] = best[0]
    return pairs


def _sequences(series: list[catalogue.Entry], images: dict[Path, _Name]) -> dict[Path, str]:
    """From a series' description or its path, or else its modality where there are several."""
    found, mixed = {}, len({one.modality for one in series}) > 1
    for one in series:
        words = _name([re.findall(r"[^\W_]+", one.description)]).sequence or images[one.path].sequence
        found[one.path] = "_".join(filter(None, [*(words or [one.modality * mixed]), one.echo]))
    return found


def write_pairs(folder: Path, table: Path, task: Task) -> pd.DataFrame:
    """An image whose mask is missing, or could be either of two, gets none."""
    (images, masks, entries), rows = _scan(folder, task), []
    series = [entries[path] for path in images if path in entries]
    paired = {image: mask for image, mask in _pair(images, masks).items() if not (image in entries and mask in entries)}
    paired |= catalogue.paired(series, [entries[path] for path in masks if path in entries])
    by_header, sequences = catalogue.name_their_patients(series), _sequences(series, images)
    for path, name in images.items():
        patient = entries[path].patient if by_header and path in entries else "_".join(name.patient) or folder.name
        files = (relative_path(file, table.parent) if file else "" for file in (path, paired.get(path)))
        rows.append((patient, sequences.get(path, "_".join(name.sequence)), *files))
    if not rows:
        raise InputError(f"{folder} holds no NIfTI, NRRD or DICOM image.")
    pairs = pd.DataFrame(rows, columns=["id", "sequence", "image", "mask"])
    if not pairs["sequence"].any():
        pairs = pairs.drop(columns="sequence")
    with replacing(table) as draft:
        inert_frame(pairs).to_csv(draft, index=False)
    return pairs
