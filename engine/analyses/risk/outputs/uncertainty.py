"""Where the uncertainty comes from: the sources are independent, so the variance of log risk is the sum of theirs."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import Estimates, key_labels, label_columns
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE, SHARE
from obverse.engine.analyses.risk.outputs.charts import strata_chart
from obverse.engine.analyses.risk.outputs.sentences import by_evidence, described
from obverse.engine.base.arrays import Floats
from obverse.engine.results.chart import Axis
from obverse.engine.results.phrases import Label, Phrase
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part

NAMES = {SHARE: "Cases", INCIDENCE: "Incidence", PREVALENCE: "Prevalence"}


def uncertainty_part(prepared: Prepared, estimates: Estimates) -> Part:
    """Split the posterior variance of each log risk among the three sources.

    The parts are the variances of log s, log r and log q, for that level of the exposure.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.
    estimates : Estimates
        With the draws that were inverted. The ones that it dropped are left out.

    Returns
    -------
    Part
        The `uncertainty` table, whose shares sum to 1 for each stratum and risk, its figure and a finding.
    """
    risks, inversion, named = prepared.exposure.keys("risk"), estimates.inversion, prepared.exposure.named
    assert inversion is not None
    keys, parts = list(risks), np.empty((len(prepared.strata), len(risks), len(NAMES)))
    for place, (risk, (_, level)) in enumerate(risks.items()):
        used = np.isfinite(estimates[risk].draws)
        for index, source in enumerate(("share", INCIDENCE, PREVALENCE)):
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.log(inversion(source, level))
                logs = np.where(used, logs - (np.where(used, logs, 0).sum(axis=1) / used.sum(axis=1))[:, None], 0)
            parts[:, place, index] = np.einsum("ij,ij->i", logs, logs)
    with np.errstate(invalid="ignore"):
        shares = (parts / parts.sum(axis=2, keepdims=True)).round(12)
    stratum, risk_of, source_of = (grid.ravel() for grid in np.indices(shares.shape))
    frame = prepared.strata.frame.iloc[stratum].reset_index(drop=True)
    labels, label_of_keys = key_labels([keys[risk] for risk in risk_of])
    frame = frame.assign(**labels)
    frame["arising_from"] = pd.Categorical.from_codes(source_of, pd.Index(NAMES.values()))
    frame["variance_share"] = shares.ravel()
    behind = [estimates[keys[risk]].counts[row] for row, risk in zip(stratum, risk_of, strict=True)]
    columns = (
        *label_columns(prepared.strata),
        *label_of_keys,
        Column("arising_from", "Source", Kind.LABEL),
        Column("variance_share", "Share of the variance", Kind.POOLED, behind, percent=True),
    )
    main, shown = strata_chart(prepared), len(keys) - 1 if named else 0
    whose = Phrase("for ", Label(prepared.exposure.levels[-1])) if named else "in the exposed"
    chart = replace(
        main,
        name="uncertainty",
        title=Phrase("Where the uncertainty of the risk ", whose, " comes from"),
        table="uncertainty",
        x=replace(main.x, positions=None),
        y=Axis("variance_share", "Share of the variance of log risk (%)", 100, limits=(0, 100)),
        mark="bar",
        group="Sensitivity",
        lower=None,
        upper=None,
        where={name: (own[0],) for name, own in key_labels([keys[shown]])[0].items()},
        series="arising_from",
        panels=main.panels if named else (*main.panels, *filter(None, [main.series])),
        panel_rows=None,
        marked=None,
        details=(),
        can_log=False,
        caption="A source that was given without an error has no share.",
    )
    findings = []
    quotable = by_evidence(prepared, estimates)
    if quotable:
        row = quotable[0]
        first = row * parts[0].size + shown * len(NAMES)
        cases, incidence, prevalence = (
            Cell("uncertainty", first + source, "variance_share", partial(_whole_percent, shares[row, shown], source))
            for source in range(len(NAMES))
        )
        statement = Statement.of(
            "Among {whom}, the uncertainty of the risk {whose} comes {cases} from the cases, {incidence} from the "
            "incidence and {prevalence} from the prevalence.",
            whom=described(prepared, row),
            whose=whose,
            cases=cases,
            incidence=incidence,
            prevalence=prevalence,
        )
        findings.append(statement)
    return Part([Table("uncertainty", "Sources of uncertainty", frame, columns)], [chart], findings)


def _whole_percent(shares: Floats, place: int, _shown: float) -> str:
    """By largest remainders, so that the three add up to 100."""
    percents = np.nan_to_num(100 * shares)
    whole = np.floor(percents)
    whole[np.argsort(whole - percents)[: round(percents.sum() - whole.sum())]] += 1
    return f"{whole[place]:.0f}%"
