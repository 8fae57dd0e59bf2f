"""Making a table of patients from a folder, by pairing each image with the mask whose path is most like its own."""

import re
from pathlib import Path

import pandas as pd

from obverse.engine.errors import InputError
from obverse.engine.export.inert import inert_frame
from obverse.engine.files import replacing
from obverse.engine.imaging import dicom
from obverse.engine.imaging.files import SUFFIXES
from obverse.engine.study import relative_path
from obverse.engine.task import Task

_MASK = r"(masks?|labels?|seg|segs|segmentations?|rois?|rtstruct)(tr)?"
_IMAGE = r"(images?|img|scans?|dicom|mri?)(tr)?"
_SEQUENCE = r"(ce)?t[12](w|c|ce|gd|fs|post|pre)?|flair|adc|dwi|dce|pd|stir"


def _scan(folder: Path, task: Task) -> dict[Path, tuple[bool, list[str]]]:
    """Each image and mask: whether it is a mask, and the words of its path."""
    found: dict[Path, tuple[bool, list[str]]] = {}
    for file in sorted(folder.rglob("*")):
        task.check()
        suffix = next((own for own in SUFFIXES if file.name.lower().endswith(own)), "")
        if file.name.startswith(".") or not (suffix or (header := dicom.header(file)) is not None):
            continue
        named = file.with_name(file.name[: -len(suffix)]) if suffix else file.parent
        words = re.findall(r"[^\W_]+(?:-\d+)?", named.relative_to(folder).as_posix())
        is_mask = (
            any(re.fullmatch(_MASK, word.lower()) for word in words)
            if suffix
            else header.get("Modality") in dicom.REGIONS
        )
        words = [word for word in dict.fromkeys(words) if not re.fullmatch(f"{_MASK}|{_IMAGE}", word.lower())]
        found[file if suffix or is_mask else file.parent] = is_mask, words
    return found


def write_pairs(folder: Path, table: Path, task: Task) -> pd.DataFrame:
    """An image whose mask is missing, or could be either of two, gets none."""
    found, rows = _scan(folder, task), []
    masks = {path: {word.lower() for word in words} for path, (is_mask, words) in found.items() if is_mask}
    for path, (is_mask, words) in found.items():
        if not is_mask:
            own, sequence = (
                {word.lower() for word in words},
                [word for word in words if re.fullmatch(_SEQUENCE, word.lower())],
            )
            patient = [word for word in words if word not in sequence]
            fits = {mask: len(other) for mask, other in masks.items() if other <= own and (other or not own)}
            fits = fits or {mask: 0 for mask, other in masks.items() if patient and own < other}
            best = [relative_path(mask, table.parent) for mask, fit in fits.items() if fit == max(fits.values())]
            name = "_".join(patient) or folder.name
            rows.append(
                (name, "_".join(sequence).upper(), relative_path(path, table.parent), best[0] if len(best) == 1 else "")
            )
    if not rows:
        raise InputError(f"{folder} holds no NIfTI, NRRD or DICOM image.")
    pairs = pd.DataFrame(rows, columns=["id", "sequence", "image", "mask"])
    pairs = pairs if pairs["sequence"].any() else pairs.drop(columns="sequence")
    with replacing(table) as draft:
        inert_frame(pairs).to_csv(draft, index=False)
    return pairs
