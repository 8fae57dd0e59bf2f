"""The case model's terms for each stratum, which lean on the pooled prevalence, and what they tell it in return.

Under one relative risk, the exposed share of cases follows the prevalence from stratum to stratum. Trees alone would
smooth that away and leave an effect where there is none. And a stratum's cases then say something of its prevalence:
drawing the two apart would bias every s / q upwards, and the bias would add up in totals.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNKNOWN
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.base.arrays import Arrays, Floats, Mask
from obverse.engine.stats.bart.problem import Cells

FEWEST_TO_A_LEVEL = 3
"""With fewer strata to each level, a stratifier's main effect cannot be told from the strata's own."""
_EDGE = 1e-9


@dataclass(frozen=True)
class Leaning:
    """The pooled prevalence, as the exposed share of cases that one relative risk would give, on the probit scale.

    Attributes
    ----------
    prepared : Prepared
        Without a profile.
    log_ratio : float
        The logarithm of that relative risk, which reproduces the overall share.
    draws : ndarray, shape (strata, draws)
        NaN for a stratum without a prevalence.
    """

    prepared: Prepared
    log_ratio: float
    draws: Floats

    @classmethod
    def on(cls, prepared: Prepared, prevalence: Floats) -> "Leaning":
        cases, logits = prepared.cases.by_group, logit(prevalence.clip(1e-4, 1 - 1e-4))
        known = np.isfinite(logits[:, 0])
        tested = cases[: len(known), :UNKNOWN][known] + 0.5 / known.sum()
        overall = logit(tested[:, EXPOSED].sum() / tested.sum())
        log_ratio = float(overall - np.average(logits[known].mean(axis=1), weights=tested.sum(axis=1)))
        return cls(prepared, log_ratio, ndtri(expit(logits + log_ratio).clip(_EDGE, 1 - _EDGE)))

    @property
    def known(self) -> Mask:
        return np.asarray(np.isfinite(self.draws[:, 0]))

    def cells(self) -> Cells:
        """A group outside the strata leans like those with most of its levels, but too loosely to tell the slope."""
        cases, known = self.prepared.cases, np.flatnonzero(self.known)
        levels = np.column_stack([cases.groups[name].cat.codes for name in cases.groups])
        lean, variance = np.zeros((2, len(levels)))
        lean[known], variance[known] = self._centres(), self._own_errors.var(axis=1)
        for group in np.setdiff1d(np.arange(len(levels)), known):
            shared = (levels[known] == levels[group]).sum(axis=1)
            nearest = lean[known][shared == shared.max()]
            lean[group], variance[group] = nearest.mean(), np.mean(nearest**2)
        order, effect = np.argsort(cases.effect), cases.pattern_effect[cases.fitted_patterns]
        # Rounded, since they name the stored fit.
        return replace(
            cases.cells, group=effect, lean=lean[order].round(4) + 0.0, lean_variance=variance[order].round(6)
        )

    def prevalence_given(self, stored: Arrays, pooled: Floats) -> Floats:
        """Each draw of the prevalence, moved to agree with the same draw of the strata's effects.

        Parameters
        ----------
        stored : dict of str to ndarray
            The fit to `cells`.
        pooled : ndarray, shape (strata, fitted draws)
            The draws that `on` was given, repeated or cut to the fit's number.

        Returns
        -------
        ndarray, shape (strata, fitted draws)
            Proportions. A value that was given without an error stays as it is.
        """
        from obverse.engine.stats.bart.gibbs import group_effects

        effects, slope, roughness = group_effects(stored)
        known, column = np.flatnonzero(self.known), np.arange(len(slope)) % self.draws.shape[1]
        errors, effect = self._own_errors, self.prepared.cases.effect[known]
        variance, errors = errors.var(axis=1)[:, None], errors[:, column]
        noise = np.random.default_rng([self.prepared.settings.seed, 13]).standard_normal(effects.shape)[effect]
        # Matheron's rule: a draw from the prior, plus the regression on how far it misses what was seen.
        total = roughness**2 + variance
        carried = slope / np.sqrt(
            np.maximum(slope**2 * variance / total, 1)
        )  # no more error than the effect has room for
        rest = np.sqrt(np.maximum(total - carried**2 * variance, 0)) * noise
        missed = effects[effect] - slope * self._centres()[:, None] - carried * errors - rest
        moved = self.draws[known][:, column] + carried * variance / total * missed
        found, uncertain = pooled.copy(), ~self.prepared.prevalence.evidence.fixed[known]
        found[known[uncertain]] = expit(logit(ndtr(moved[uncertain]).clip(_EDGE, 1 - _EDGE)) - self.log_ratio)
        return found[self.prepared.source_row["prevalence"]]

    @cached_property
    def expected_prevalence(self) -> Floats:
        """What the main effects make of each stratum, unless its own data rule that out, so luck counts little."""
        expected, draws = np.full(len(self.draws), np.nan), self.draws[self.known]
        plausible = self._main_effects(draws.mean(axis=1)).clip(*np.quantile(draws, [0.025, 0.975], axis=1))
        expected[self.known] = expit(logit(ndtr(plausible)) - self.log_ratio)
        return expected

    def _centres(self) -> Floats:
        means = self.draws[self.known].mean(axis=1)
        return np.asarray(means - means.mean())

    @cached_property
    def _own_errors(self) -> Floats:
        """The trees take up errors in the main effects, so only the rest can show in a stratum's effect."""
        errors = self.draws[self.known] - self.draws[self.known].mean(axis=1, keepdims=True)
        errors -= self._main_effects(errors)
        errors[self.prepared.prevalence.evidence.fixed[self.known]] = 0
        return errors

    def _main_effects(self, values: Floats) -> Floats:
        codes = self.prepared.strata.codes[self.known]
        indicators = [own[:, None] == np.unique(own) for own in codes.T]
        replicated = [own for own in indicators if len(codes) >= FEWEST_TO_A_LEVEL * own.shape[1]]
        design = np.hstack([np.ones((len(codes), 1)), *replicated])
        return np.asarray(design @ (np.linalg.pinv(design) @ values))
