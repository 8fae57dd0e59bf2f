"""One patient's image and region: where they are, their features, and regions drawn in the window."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from obverse.engine.analyses.imaging.inputs.dicom.series import without_echo
from obverse.engine.analyses.imaging.inputs.files import SUFFIXES, files_of, header_field, read_image, read_region
from obverse.engine.analyses.imaging.radiomics.region import prepare_region
from obverse.engine.analyses.imaging.radiomics.volume import Unusable, Volume
from obverse.engine.analyses.imaging.settings import Extraction
from obverse.engine.base.arrays import Arrays, Mask
from obverse.engine.base.checksums import checksum
from obverse.engine.base.files import ensure_writable, replacing, sha256, writing
from obverse.engine.tables.guessing.names import is_named

DRAWN_ON = "obverse_drawn_on"
FACTS = ("voxels", "levels", "aligned", "flat", "axes", "not_mr")
_NOT_MR = r"(.* )?(pet|pt|suv\w*|spect|(ce|cb|nc)?ct|adc)\d*( .*)?"
AIR = -500


def _signature(image: Volume) -> str:
    """Tells one scan from another, whatever its format and the order of its axes."""
    return f"{image.voxels.size} {np.nansum(image.voxels, dtype=float):.5e}"


@dataclass(frozen=True)
class Case:
    patient: str
    sequence: str
    image: Path | None
    mask: Path | None
    segment: str | None
    edits: Path | None
    """The folder of regions drawn in the window."""
    revision: int = 2

    @property
    def name(self) -> str:
        return f"{self.patient} {self.sequence}".strip()

    def _drawn(self, folder: Path) -> tuple[str, list[Path]]:
        """How the names of its drawn regions begin, and those that there are, oldest first."""
        stem = f"{re.sub(r'[^A-Za-z0-9]+', '-', self.name)[:40]}-{checksum(self.patient, self.sequence)[:8]}"
        return stem, sorted(folder.glob(f"{stem}-[0-9][0-9][0-9][0-9].nrrd"))

    @property
    def edited(self) -> Path | None:
        return max(self._drawn(self.edits)[1], default=None) if self.edits else None

    def save_region(self, image: Volume, region: Mask, folder: Path) -> None:
        """To a new file. Neither the mask nor an earlier drawing is ever changed."""
        import SimpleITK as sitk

        ensure_writable(folder, private=True)
        (stem, earlier), drawing = self._drawn(folder), image.holding(region).as_image()
        drawing.SetMetaData(DRAWN_ON, _signature(image))
        number = int(earlier[-1].stem[-4:]) + 1 if earlier else 1
        with replacing(folder / f"{stem}-{number:04}.nrrd") as draft:
            try:
                sitk.WriteImage(drawing, str(draft), useCompression=True)
            except RuntimeError:
                raise OSError("the region could not be stored") from None

    def set_drawings_aside(self) -> None:
        """So that the mask counts again. They are renamed, not deleted."""
        if self.edits is None:
            return
        for drawing in self._drawn(self.edits)[1]:
            with writing(drawing):
                drawing.rename(drawing.with_name(f"set-aside-{sha256(drawing)[:8]}-{drawing.name}"))

    def read_image(self) -> Volume:
        if self.image is None:
            raise Unusable("The table gives no image.")
        image = read_image(self.image)
        if self.revision == 1:
            return replace(image, modality="")
        # Other formats do not say what they are. MR has no air below zero, and a computed map has no shading.
        if self._named_otherwise or (not image.modality and np.mean(image.voxels[::4, ::4] < AIR) > 0.05):
            return replace(image, modality="other")
        return image

    @property
    def _named_otherwise(self) -> bool:
        own = self.image is not None and self.image.name.lower().endswith(SUFFIXES) and self.image.name
        # A leading 'pt' is a patient.
        names = (self.sequence, re.sub(r"(?i)^pt", "", own or ""))
        return any(is_named(_NOT_MR, name) for name in names)

    def read_region(self, image: Volume) -> tuple[Mask, bool]:
        if edited := self.edited:
            if header_field(edited, DRAWN_ON) not in (None, _signature(image)):
                raise Unusable("The region was drawn on another image of this name. Draw it anew, or use the mask.")
            return read_region(edited, image, None)
        if self.mask is None:
            raise Unusable("There is no region. Give a mask, or draw one.")
        return read_region(self.mask, image, self.segment)

    def key(self, settings: Extraction) -> str:
        """From the files' content, so that a moved file is not extracted again and a replaced one is."""
        echo = self.image and without_echo(self.image)[1]
        later = (settings.further, echo, self._named_otherwise) if self.revision > 1 else ()
        return f"features-{checksum(settings, self.segment, *self._digests, *later)}"

    @cached_property
    def _digests(self) -> list[str]:
        """Each run makes its own cases, so these cannot grow stale."""
        digests = []
        for path in filter(None, (self.image, self.edited or self.mask)):
            for file in files_of(path, whole_folder=self.revision == 1):
                try:
                    digests.append(sha256(file))
                except OSError:
                    digests.append("")
        return digests

    def extract(self, settings: Extraction) -> Arrays:
        image = self.read_image()
        return measure(image, *self.read_region(image), settings)


def measure(image: Volume, mask: Mask, moved: bool, settings: Extraction) -> Arrays:
    """A region's `features`, and its `facts` in the order of `FACTS`."""
    from obverse.engine.analyses.imaging.radiomics.features import discretised, features

    region = prepare_region(image, mask, settings)
    values, axes = region.voxels[region.mask].astype(float), int.from_bytes("".join(map(image.ends, range(3))).encode())
    facts = len(values), discretised(values, settings).max(), moved, 1 in image.voxels.shape, axes
    not_mr = image.modality not in ("", "MR")
    return {"features": features(region, settings), "facts": np.array([*facts, not_mr], np.int64)}
