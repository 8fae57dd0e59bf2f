"""Fitting BART to the cases. A fit is stored under the checksum of exactly what it depends on."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.blur import Blur
from obverse.engine.analyses.risk.model.holdout import hold_out
from obverse.engine.base.arrays import Arrays, Codes
from obverse.engine.base.checksums import checksum
from obverse.engine.base.task import Task
from obverse.engine.stats.bart.problem import Cells, Options, Posterior, Sampler, Targets
from obverse.engine.study.work import WorkFolder


@dataclass(frozen=True)
class Trees:
    """The fitted trees, to ask new questions of."""

    name: str
    stored: Arrays
    work: WorkFolder
    blur: Blur | None = None
    every: int = 1
    """For a release, the draws are blurred, and may be thinned."""

    @property
    def thinned(self) -> Arrays:
        return self.stored | {"reported": self.stored["reported"][:: self.every]}

    def shares(
        self, targets: Targets, keep: bool = False, most: int | None = None, strata: Codes | None = None
    ) -> NDArray[np.float64]:
        """Posterior draws of new targets' exposed shares.

        Parameters
        ----------
        targets : Targets
            The shares wanted.
        keep : bool
            Whether to remember the answer.
        most : int, optional
            Thin the reported draws to about this many.
        strata : ndarray of int, shape (targets,), optional
            Among everyone's, where each target lies in one.

        Returns
        -------
        ndarray, shape (targets, draws)
            Proportions, with the chains end to end.
        """
        from obverse.engine.stats.bart.gibbs import predict

        def ask() -> NDArray[np.float64]:
            return np.ascontiguousarray(predict(self.stored, targets, most).reshape(-1, targets.count).T)

        name = checksum(self.name, self.stored["reported"], targets.question(most or 0)) if keep else ""
        draws = self.work.derived(name, ask) if keep else ask()
        each_chain = len(self.stored["reported"])
        if most is None and self.every > 1:
            draws = draws.reshape(len(draws), -1, each_chain)[:, :, :: self.every].reshape(len(draws), -1)
        if self.blur is None:
            return draws
        return self.blur(draws, strata, max(1, self.blur.logits.shape[1] * each_chain // most) if most else self.every)

    def splits(self, columns: int) -> NDArray[np.int64]:
        """How often the trees split on each column."""
        from obverse.engine.stats.bart.gibbs import split_counts

        name = checksum(self.name, self.stored["reported"], "splits")
        return self.work.derived(name, lambda: split_counts(self.stored, columns).sum(axis=(0, 1)))


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    holdout: Arrays
    trees: Trees | None
    """pymc-bart keeps none."""


def options(prepared: Prepared) -> Options:
    model = prepared.settings.model
    return Options(
        model.trees, model.shrinkage, chains=model.chains, max_sweeps=model.max_sweeps, seed=prepared.settings.seed
    )


def sampler(prepared: Prepared) -> Sampler:
    if prepared.settings.model.sampler == "pymc-bart":
        from obverse.engine.stats.bart import pymc_sampler

        return pymc_sampler.sample
    from obverse.engine.stats.bart import gibbs

    return gibbs.sample


def _name(prepared: Prepared, cells: Cells) -> str:
    """The targets are left out: the same trees answer for any profile."""
    uncapped = replace(options(prepared), max_sweeps=0)
    arrays = (array for array in vars(cells).values() if array is not None)
    return checksum(prepared.settings.model.sampler, uncapped, *arrays)


def is_fitted(prepared: Prepared, cells: Cells, work: WorkFolder) -> bool:
    return work.has(f"trees-{_name(prepared, cells)}")


def sample(prepared: Prepared, cells: Cells, work: WorkFolder, task: Task) -> Posterior:
    """Its targets are everyone's strata, followed by the profile's if there is one."""
    name, targets = f"trees-{_name(prepared, cells)}", prepared.everyone.shares.targets
    if prepared.without_profile is not None:
        targets = targets.followed_by(prepared.shares.targets)
    stored = work.load(name)
    posterior = sampler(prepared)(cells, targets, options(prepared), task, stored)
    if posterior.stored is not stored:
        work.save(name, posterior.stored)
    return posterior


def fit(prepared: Prepared, cells: Cells, work: WorkFolder, task: Task, checked: bool) -> Fit:
    """Fit BART to all the tested cases, and again without some for the held-out check.

    Parameters
    ----------
    prepared : Prepared
        The targets and the model's settings.
    cells : Cells
        The cases, with or without their strata's effects.
    work : WorkFolder
        Where both fits are looked for, and saved.
    task : Task
        For progress and cancellation.
    checked : bool
        Whether to make the second fit.

    Returns
    -------
    Fit
        The posterior, the held-out predictions, and the trees if the sampler keeps them.
    """
    name, posterior = _name(prepared, cells), sample(prepared, cells, work, task)

    def bart(training: Cells, others: Cells) -> NDArray[np.float64]:
        if prepared.settings.model.sampler == "gibbs":
            from obverse.engine.stats.bart.gibbs import sample_briefly

            return sample_briefly(training, others, options(prepared), task)
        rows = others.bins
        overall = Targets(
            rows, np.arange(len(rows)), np.zeros(len(rows), np.int64), np.full(len(rows), 1 / len(rows)), 1
        )
        return sampler(prepared)(training, overall, replace(options(prepared), chains=2), task).row_means

    values = _covariate_values(prepared)
    holdout_name = f"holdout-{checksum(name, values)}"
    holdout = work.load(holdout_name) if checked else {}
    if holdout is None:
        task.report("Checking on held-out cases")
        holdout = hold_out(cells, values, prepared.settings.seed, bart)
        work.save(holdout_name, holdout)
    gibbs = prepared.settings.model.sampler == "gibbs"
    return Fit(posterior, holdout, Trees(name, posterior.stored, work) if gibbs else None)


def _covariate_values(prepared: Prepared) -> NDArray[np.float64]:
    """The cells' columns, with each number's bin replaced by the middle of that bin."""
    values = prepared.cases.cells.bins.astype(float)
    column = 0
    for covariate in prepared.covariates:
        if not covariate.levels:
            edges = np.array([covariate.span[0], *covariate.cut_points, covariate.span[1]])
            values[:, column] = ((edges[:-1] + edges[1:]) / 2)[values[:, column].astype(int)]
        column += len(covariate.cuts)
    return values
