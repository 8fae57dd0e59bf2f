"""One patient's image and region: where they are, their features, and regions drawn in the window."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from obverse.engine.analyses.imaging.inputs.files import files_of, header_field, read_image, read_region
from obverse.engine.analyses.imaging.radiomics.region import prepare_region
from obverse.engine.analyses.imaging.radiomics.volume import Unusable, Volume
from obverse.engine.analyses.imaging.settings import Extraction
from obverse.engine.base.arrays import Arrays, Mask
from obverse.engine.base.checksums import checksum
from obverse.engine.base.files import ensure_writable, replacing, sha256, writing

DRAWN_ON = "obverse_drawn_on"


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
        return read_image(self.image)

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
        return f"features-{checksum(settings, self.segment, *self._digests)}"

    @cached_property
    def _digests(self) -> list[str]:
        """Each run makes its own cases, so these cannot grow stale."""
        digests = []
        for path in filter(None, (self.image, self.edited or self.mask)):
            for file in files_of(path):
                try:
                    digests.append(sha256(file))
                except OSError:
                    digests.append("")
        return digests

    def extract(self, settings: Extraction) -> Arrays:
        from obverse.engine.analyses.imaging.radiomics.features import features, grey_levels

        image = self.read_image()
        mask, moved = self.read_region(image)
        region = prepare_region(image, mask, settings)
        values = region.voxels[region.mask].astype(float)
        axes = int.from_bytes("".join(map(image.ends, range(3))).encode())
        facts = len(values), grey_levels(values, settings.bin_width), moved, 1 in image.voxels.shape, axes
        return {"features": features(region, settings.bin_width), "facts": np.array(facts, np.int64)}
