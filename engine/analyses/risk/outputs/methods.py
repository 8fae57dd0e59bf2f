"""The methods paragraph, written from what was really done, and the works that it cites."""

import numpy as np

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.options import Accuracy
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.base.versions import version
from obverse.engine.base.wording import listed
from obverse.engine.results.references import with_references
from obverse.engine.results.result import Notes
from obverse.engine.stats.bart.problem import Posterior

_STANDARDS = {
    "study": "the pooled population of the incidence table",
    "world": "the WHO world standard population (2000-2025)",
    "europe": "the 2013 European standard population",
    "us": "the 2000 US standard population",
}


def methods(prepared: Prepared, posterior: Posterior, tables: set[str]) -> tuple[Notes, Notes]:
    """`tables` are the names of the result's tables, which say what could be computed."""
    settings, model = prepared.settings, prepared.settings.model
    sampler = "Obverse's Gibbs sampler" if model.sampler == "gibbs" else "pymc-bart (Quiroga et al. 2022)"
    published = settings.method == "published"
    held = listed(f"{name} {value}" for name, value in prepared.held.items())
    sentences = [
        _inversion(prepared),
        f"Exposure among cases was modelled on {listed((one.name for one in prepared.covariates), 40)} by probit "
        f"Bayesian additive regression trees (Chipman et al. 2010) with {model.trees} trees"
        f"{f' and k = {model.shrinkage:g}' if model.sampler == 'gibbs' else ''}, fitted by {sampler} in "
        f"{len(posterior.shares)} chains of {posterior.sweeps:,} sweeps, which "
        f"{'converged' if posterior.converged else 'did not converge'} by rank-normalised R-hat and effective sample "
        "size (Vehtari et al. 2021).",
        "Beside the trees, each stratum had a linear term in its pooled q, with a learnt slope, and a rough term; "
        "s and q were drawn jointly."
        if settings.pooled and model.sampler == "gibbs"
        else "",
        "s was predicted at the middle of each band."
        if published
        else "s was averaged over each stratum's cases, those of unknown exposure included.",
        f"Covariates were held at {held}{'' if published else ', except in totals'}." if prepared.held else "",
        "r and the unweighted q were taken as known." if published else _sources(prepared),
        f"Cases were paired with the prevalence {settings.lag} years earlier." if settings.lag else "",
        _test(settings.case_test, "cases"),
        _test(settings.survey_test, "the prevalence source"),
        f"The odds of exposure among cases of unknown exposure were multiplied by {settings.unknown_odds:g}."
        if settings.unknown_odds != 1
        else "",
        "" if prepared.incidence.yearly else "Draws in which a risk exceeded 1 were dropped.",
        _further(settings, tables),
        f"We report medians and central {settings.level * 100:g}% credible intervals, computed draw by draw in "
        f"Obverse {version('obverse')} with seed {settings.seed}.",
    ]
    return with_references(sentences)


def _inversion(prepared: Prepared) -> str:
    settings, exposure = prepared.settings, prepared.exposure
    where = f"in strata of {listed(settings.strata, 20)} by Bayes' theorem (Tewari et al. 2021)"
    if not exposure.named:
        return (
            f"We estimated the risk of {settings.disease} with and without {settings.exposure} {where}: the risk in "
            "the exposed is s·r/q, and in the unexposed (1−s)·r/(1−q), where s is the exposed share of cases, r the "
            "incidence and q the prevalence."
        )
    return (
        f"We estimated the risk of {settings.disease} at each level of {settings.exposure} "
        f"({listed(exposure.levels, 8)}; the first is the reference) {where}: a level's risk is s·r/q, where s is its "
        "share of cases, r the incidence and q its prevalence. From the rarest up, each level was modelled against "
        "the commoner ones, as follows."
    )


def _sources(prepared: Prepared) -> str:
    settings, survey, yearly = prepared.settings, prepared.prevalence.evidence, prepared.incidence.yearly
    by_pymc, sentences = settings.model.smoother == "pymc", []
    pooled = (
        ["r", "q"] if settings.smooth else ["q"] if settings.pooled and np.isfinite(survey.effective_size).any() else []
    )
    if design := settings.prevalence.design:
        errors = "given the effective sample size of Korn and Graubard 1998, capped at the number of respondents"
        if pooled and not by_pymc:
            errors = "given design effects that were shrunk towards a common intraclass correlation"
            if prepared.prevalence.design is not None and prepared.prevalence.design.covariance is not None:
                errors += ", with errors shared between strata as their design-based covariance showed"
        sentences.append(f"Prevalence was estimated with the survey's {design.in_words}, and {errors}.")
    if pooled:
        terms = "main effects, two-way terms and a rough term, fitted by expectation propagation"
        if by_pymc:
            terms = "a term for each level and each group, sampled in PyMC (Abril-Pla et al. 2023)"
        along = [word for word, one in (("age", prepared.age), ("calendar time", prepared.period)) if one]
        smooth = (
            f", smooth in {listed(along[:1] if by_pymc else along)}," if (prepared.age if by_pymc else along) else ""
        )
        any_withheld = survey.censored is not None or (settings.smooth and prepared.incidence.censored is not None)
        censored = ", and withheld counts as censored" if any_withheld else ""
        sentences.append(
            f"{listed(pooled)} {'were' if settings.smooth else 'was'} pooled over the strata by a Gaussian process"
            f"{smooth} with {terms}, with its scales learnt{censored}."
        )
    families = {"r": "gamma" if yearly else "beta", "q": "beta"}
    if alone := [f"{name} from its {family} posterior" for name, family in families.items() if name not in pooled]:
        sentences.append(f"Under Jeffreys' prior, we drew {listed(alone)} in each stratum.")
    if fixed := [name for name, one in (("r", prepared.incidence), ("q", survey)) if one.fixed.any()]:
        sentences.append(f"Where its source gave no count or error, {listed(fixed, last='or')} was taken as known.")
    return " ".join(sentences)


def _test(test: Accuracy, source: str) -> str:
    if test.perfect:
        return ""
    sensitivity, specificity = (
        f"{share:g}" + (f" (beta-distributed, from {people:,} people)" if people else "")
        for share, people in ((test.sensitivity, test.known_exposed), (test.specificity, test.known_unexposed))
    )
    return (
        f"Exposure in {source} was corrected, by likelihood within (0, 1), for a sensitivity of {sensitivity} and a "
        f"specificity of {specificity}."
    )


def _further(settings: RiskStudy, tables: set[str]) -> str:
    competing = "with" if settings.mortality else "without"
    sentences = {
        "cumulative": "Cumulative risks assume constant exposure and constant rates within bands, "
        f"{competing} competing mortality.",
        "totals": f"Risks were standardised directly to {_STANDARDS[settings.standard]}.",
        "interaction": "Interaction was measured by the relative excess risk and by the ratio of relative risks.",
        "trends": "Trends use the same weights in every period; the annual percent change is from the least-squares "
        "slope of their logarithm.",
        "scenarios": "Cases prevented are the people who move times the difference between the two levels' risks.",
    }
    return " ".join(text for table, text in sentences.items() if table in tables)
