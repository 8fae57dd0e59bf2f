"""The sources and fits as they are summarised for a release, with stand-ins in place of the counts."""

from dataclasses import replace

import numpy as np

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNEXPOSED, UNKNOWN
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.prevalence import PrevalenceEstimates
from obverse.engine.analyses.risk.model.blur import Blur
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.fit import Fit
from obverse.engine.analyses.risk.model.level_counts import CaseLevel
from obverse.engine.analyses.risk.model.smoothed import fit_smooth, modelled_sources
from obverse.engine.analyses.risk.model.stages import Fits, fit_step, leaning_of, shares_of
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.results.ledger import Counts, Ledger
from obverse.engine.stats.bart.problem import Posterior
from obverse.engine.study.work import WorkFolder

MOST_GUESSED = 40
"""With no more counts unknown than this, an outsider might try every input and know the right one by its draws."""
MANY_STRATA, FEWEST_DRAWS = 100, 1000
"""With more strata, the draws are thinned to save time. What that adds is lost in the blurring and rounding."""
FEWEST = 0.5


def sources_standing_in(prepared: Prepared, counts: RiskCounts) -> Prepared:
    """`counts` are everyone's."""
    ledger = counts.ledger
    if ledger.stand_ins is None:
        return prepared
    everyone = prepared.without_profile and sources_standing_in(prepared.without_profile, counts)
    own = counts.of_strata(prepared) if everyone else counts
    by_group = prepared.cases.by_group.copy()
    by_group[: len(own.groups), [EXPOSED, UNEXPOSED, UNKNOWN]] = np.take(
        ledger.values, [(one.tested.yes, one.tested.no, one.unknown) for one in own.groups]
    )
    return replace(
        prepared,
        cases=replace(prepared.cases, stand_ins=by_group),
        incidence=_evidence(prepared.incidence, own.incidence, ledger),
        prevalence=_survey(prepared.prevalence, own.prevalence, ledger),
        direct=tuple(_survey(one, own.against_the_rest(level), ledger) for level, one in enumerate(prepared.direct)),
        without_profile=everyone,
    )


def fits_standing_in(
    prepared: Prepared, original: Prepared, fits: Fits, counts: RiskCounts, levels: list[CaseLevel], task: Task
) -> Fits:
    """`prepared` has the stand-ins, and `original` is what was fitted."""
    ledger, everyone, strata = counts.ledger, prepared.everyone, len(prepared.everyone.strata)
    assert ledger.stand_ins is not None
    entries = [entry for one in counts.groups for entry in (one.tested.yes, one.tested.no)]
    errors, withheld = ledger.errors(entries).reshape(-1, 2), ledger.are_withheld(entries).reshape(-1, 2)
    was, now = modelled_sources(original.everyone), modelled_sources(everyone)
    moved = sum(np.count_nonzero(np.nan_to_num(now[name].estimate - own.estimate)) for name, own in was.items())
    finer = len(everyone.cases.table.patterns) - np.count_nonzero(original.everyone.cases.by_group.any(axis=1))
    unknown = np.count_nonzero(errors) + moved
    by_level = ledger.are_withheld([entry for one in levels for entry in one.counts.tested.entries[:2]]).any()
    if (unknown or by_level) and unknown + 2 * finer * counts.people.restricted <= MOST_GUESSED:
        seed = (ledger.stand_ins.secret + prepared.settings.seed) % 2**31
        fits = fit_step(_with_seed(prepared, seed), WorkFolder(), task, bool(fits.main.holdout))
    elif moved:
        smoothed = fit_smooth(everyone, WorkFolder(), task)
        fits = replace(fits, smoothed=smoothed, leaning=leaning_of(prepared, smoothed))
    cases, secret = np.take(ledger.true, entries).reshape(-1, 2), ledger.stand_ins.secret
    noise = np.where(withheld, ledger.stand_ins.noise, 0.0)

    def blur_of(share: Floats, posterior: Posterior) -> Blur:
        return Blur.of(share, len(posterior.shares), cases[:strata], errors[:strata], noise[:strata], secret)

    if not errors.any():
        return fits
    posterior, trees, others = fits.main.posterior, fits.main.trees, {}
    blur = blur_of(shares_of(everyone, posterior), posterior)
    every = max(1, posterior.shares[..., 0].size // FEWEST_DRAWS) if strata > MANY_STRATA else 1
    main = Fit(
        _blurred(prepared, posterior, blur, every), fits.main.holdout, trees and replace(trees, blur=blur, every=every)
    )
    # The other analyses have fits of their own, whose last targets are the profile's strata if there is one.
    for name, other in fits.others.items():
        share = np.full((strata, other.shares[..., 0].size), np.nan)
        share[prepared.rows] = shares_of(prepared, other)
        others[name] = _blurred(prepared, other, blur_of(share, other), with_means=False)
    return replace(fits, main=main, others=others)


def _with_seed(prepared: Prepared, seed: int) -> Prepared:
    everyone = prepared.without_profile and _with_seed(prepared.without_profile, seed)
    return replace(prepared, settings=prepared.settings.model_copy(update={"seed": seed}), without_profile=everyone)


def _blurred(
    prepared: Prepared, posterior: Posterior, blur: Blur, every: int = 1, with_means: bool = True
) -> Posterior:
    everyone, cases, shares = prepared.everyone, prepared.everyone.cases, posterior.shares[:, ::every]
    strata = np.append(everyone.shares.stratum, prepared.rows[prepared.shares.stratum])[-shares.shape[2] :]
    before = shares.reshape(-1, shares.shape[2]).T
    after, row_means = blur(before, strata, every), posterior.row_means.copy()
    if with_means:
        shift, own = np.zeros(len(cases.groups)), slice(len(everyone.shares.stratum))
        shift[everyone.shares.stratum] = after[own].mean(axis=1) - before[own].mean(axis=1)
        group = np.argsort(cases.effect)[cases.pattern_effect[cases.fitted_patterns]]
        row_means[everyone.shares.cell_row] += shift[group]
    return replace(posterior, shares=after.T.reshape(shares.shape), row_means=row_means)


def _survey(survey: PrevalenceEstimates, counts: list[Counts], ledger: Ledger) -> PrevalenceEstimates:
    evidence = _evidence(survey.evidence, counts, ledger)
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = np.nan_to_num(evidence.se / survey.evidence.se, nan=1, posinf=1)
    return replace(survey, evidence=evidence, se=survey.se * scale)


def _evidence(evidence: Evidence, counts: list[Counts], ledger: Ledger) -> Evidence:
    assert ledger.stand_ins is not None
    yes, no = ([own[side] if len(own) > side else 0 for own in counts] for side in (0, 1))
    changed = (ledger.errors(yes) != 0) | (ledger.errors(no) != 0)
    if not changed.any():
        return evidence
    events, others = _amounts(yes, ledger), _amounts(no, ledger)
    were, rest = np.take(ledger.true, yes), np.take(ledger.true, no)
    size = evidence.effective_size
    with np.errstate(divide="ignore", invalid="ignore"):
        if evidence.yearly:
            estimate, people = events / np.where(np.isnan(size), evidence.size, size), evidence.size
            rarer = events
        else:
            # A survey's people on either side keep their mean weight.
            people, rarer = events + others, np.minimum(events, others)
            exposed = events * np.where(were > 0, evidence.estimate / were, 1 / rest)
            estimate = exposed / (exposed + others * np.where(rest > 0, (1 - evidence.estimate) / rest, 1 / were))
            size = size * people / (were + rest)
        size = size / (
            1 + (ledger.are_withheld(yes) | ledger.are_withheld(no)) * ledger.stand_ins.noise**2 / rarer.clip(1)
        )
    new = {"estimate": estimate, "effective_size": size, "count": events, "size": people}
    old = {name: getattr(evidence, name) for name in new}
    return replace(evidence, **{name: np.where(changed & np.isfinite(old[name]), new[name], old[name]) for name in new})


def _amounts(entries: list[int], ledger: Ledger) -> Floats:
    """Above zero, and yet with the sum of the unbounded stand-ins, so that no total drifts upwards."""
    amounts, withheld = np.take(ledger.true, entries) + ledger.errors(entries), ledger.are_withheld(entries)
    above = (amounts[withheld] - FEWEST).clip(0)
    room = max(amounts[withheld].sum() - FEWEST * len(above), above.sum() / 2)
    amounts[withheld] = FEWEST + above * (room / above.sum() if above.any() else 1)
    return np.asarray(amounts)
