"""Whether the prevalence was pooled, and how well the scales of that were learnt."""

import numpy as np

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.smoothed import Smoothed
from obverse.engine.base.wording import listed
from obverse.engine.results.convergence import check_sampling
from obverse.engine.results.result import Check
from obverse.engine.results.statements import Statement
from obverse.engine.stats.pooling.posterior import ENOUGH


def check_smoothing(prepared: Prepared, smoothed: Smoothed) -> list[Check]:
    settings, uncertain = prepared.settings, np.isfinite(prepared.prevalence.evidence.effective_size)
    if not (settings.pool_prevalence or smoothed.fits) and settings.method != "published" and uncertain.sum() > 1:
        text = (
            "The prevalence is not pooled, so totals tend to be too high, and an effect can show where there is none."
        )
        return [Check("Pooling", "caution", Statement.public(text))]
    if diagnoses := [fit["diagnosis"] for fit in smoothed.fits.values() if "diagnosis" in fit]:
        return [check_sampling("Pooling", diagnoses)]
    if not smoothed.fits:
        return []
    effective = min(float(fit["effective_scales"][0]) for fit in smoothed.fits.values())
    text = (
        f"How far to pool the {listed(smoothed.fits)} was learnt, with {effective:,.0f} effective draws of the scales."
    )
    if effective < ENOUGH:
        return [Check("Pooling", "caution", Statement.public(f"{text} {ENOUGH} are wanted; try another seed."))]
    return [Check("Pooling", "pass", Statement.public(text))]
