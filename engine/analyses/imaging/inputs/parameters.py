"""PyRadiomics' parameter files, as extraction settings."""

from pathlib import Path
from typing import Any

from obverse.engine.analyses.imaging.settings import Extraction
from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.base.wording import quoted

KEY = "parameters.file"
ITS_DEFAULTS = {
    "reorient": False,
    "bias_correction": False,
    "region": "volume",
    "shrink_mm": 0,
    "spacing": [0, 0, 0],
    "bin_width": 25,
    "normalised_sd": 1,
}
_SAME = {
    "binWidth": "bin_width",
    "binCount": "bin_count",
    "normalize": "normalise",
    "normalizeScale": "normalised_sd",
    "resampledPixelSpacing": "spacing",
    "padDistance": "margin",
    "voxelArrayShift": "energy_shift",
    "label": "segment",
}
_ONLY = {
    "interpolator": ("sitkBSpline", 3),
    "distances": ([1],),
    "symmetricalGLCM": (True,),
    "wavelet": ("coif1",),
    "level": (1,),
    **dict.fromkeys(("force2D", "preCrop", "gldm_a", "start_level", "label_channel"), (0,)),
}
_IDLE = {"additionalInfo", "correctMask", "geometryTolerance", "force2Ddimension", "minimumROIDimensions"}
"""These change no feature."""


def with_parameters(extraction: Extraction, path: Path) -> Extraction:
    """What the study states comes first. A setting that cannot be followed is refused, since it would change values."""
    import yaml

    try:
        stated = yaml.safe_load(path.read_bytes())
        found, refused = _translated(
            **{name: stated.pop(name, None) or {} for name in ("setting", "imageType", "featureClass")}
        )
    except OSError:
        raise InputError(f"{path.name} cannot be read. Check its path.", KEY) from None
    except (yaml.YAMLError, AttributeError, TypeError):
        raise InputError(f"{path.name} is not a PyRadiomics parameter file.", KEY) from None
    if refused := [*refused, *map(str, stated)]:
        raise InputError(f"{path.name} asks for {quoted(refused, 8)}, which Obverse cannot repeat.", KEY)
    try:
        return validate(Extraction, ITS_DEFAULTS | found | extraction.model_dump(exclude_unset=True))
    except InputError as problem:
        raise InputError(f"From {path.name}: {problem.message}", KEY) from None


def _translated(**sections: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    settings, types = dict(sections["setting"]), sections["imageType"] or {"Original": {}}
    found = {"original": "Original" in types, "wavelets": "Wavelet" in types}
    refused = [name for name in types if name not in ("Original", "LoG", "Wavelet")]
    sigmas = (types.get("LoG") or {}).get("sigma", settings.pop("sigma", ()))
    for kind, own in types.items():
        refused += [
            f"{key} for {kind}"
            for key, value in (own or {}).items()
            if key != "sigma" and value not in _ONLY.get(key, ())
        ]
    for key, value in settings.items():
        if value is not None and key in _SAME:
            found[_SAME[key]] = value
        elif value is not None and key not in _IDLE and value not in _ONLY.get(key, ()):
            refused.append(f"{key}: {value}")
    classes = sections["featureClass"].items()
    features = [name for kind, own in classes for name in ([f"{kind}_{one}" for one in own] if own else [kind])]
    return found | {"log_sigmas": sigmas if "LoG" in types else (), "features": features}, refused
