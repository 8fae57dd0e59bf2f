from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import Ledger
from obverse.engine.results.result import Check, Column, Draws, Kind, Notes, Provenance, Result, Table
from obverse.engine.results.statements import Cell, Statement


@pytest.fixture
def result():
    """Simulated. Of the cases, 7 is small, 23 hides it, and the rest may leave."""
    ledger = Ledger()
    cases = [(ledger.declare("age", count, True),) for count in (7, 23, 410, 0)]
    ledger.equate(total := ledger.declare("all", 440, False), [entry for (entry,) in cases])
    sites = [(ledger.declare("site", count, True),) for count in (300, 2)]
    ages = ["<1", "1-4", "5-84", "85+"]
    risk = Table(
        "risk",
        "Risk",
        pd.DataFrame(
            {
                "age": pd.Categorical(ages, [*ages, "Unused level"]),
                "cases": [7, 23, 410, 0],
                "median": [0.77125, 0.23125, 0.1 + 0.2, 0.0],
                "thin": [True, False, False, True],
                "share": [0.5, 0.6, 0.7, 0.8],
                "basis": ["only 7 cases", "23 cases", "410 cases", "no cases"],
                "undeclared": ["Secret"] * 4,
            }
        ),
        (
            Column("age", "Age", Kind.LABEL),
            Column("cases", "Cases", Kind.COUNT, cases),
            Column("median", "Median", Kind.DERIVED, cases),
            Column("thin", "Thin", Kind.DERIVED, cases),
            Column("share", "Share", Kind.PUBLIC),
            Column("basis", "Basis", Kind.DERIVED, cases, instead=["some cases"] * 4),
        ),
    )
    by_site = Table(
        "sites",
        "Sites",
        pd.DataFrame({"site": pd.Categorical(["Tonsil", "Rare site"]), "fitted": [0.7, 0.4]}),
        (Column("site", "Site", Kind.LABEL, sites), Column("fitted", "Fitted", Kind.PUBLIC)),
    )
    summary = Table(
        "summary",
        "Summary",
        pd.DataFrame({"cases": [440], "infants": [7], "converged": [True], "rhat": [np.inf]}),
        (
            Column("cases", "Cases", Kind.COUNT, [(total,)]),
            Column("infants", "Infants", Kind.COUNT, cases[:1]),
            Column("converged", "Converged", Kind.PUBLIC),
            Column("rhat", "R-hat", Kind.PUBLIC),
        ),
    )
    people = Table(
        "people",
        "People",
        pd.DataFrame({"id": ["Patient A"], "score": [0.3]}),
        (Column("id", "Identifier", Kind.RECORD), Column("score", "Score", Kind.RECORD)),
    )
    infants = Statement.of("Infants had {cases} cases.", cases=Cell("risk", 0, "cases")).filled_from(
        {"risk": risk.frame}
    )
    adults = Statement.of("Most had {cases} cases.", cases=Cell("risk", 2, "cases")).filled_from({"risk": risk.frame})
    return Result(
        title="Risk by age",
        headline=replace(infants, instead=adults),
        tables=(risk, by_site, summary, people),
        charts=(
            Chart(
                "risk", "Risk", "risk", Axis("age", "Age"), Axis("median", "Risk"), "line", marked="thin", can_log=True
            ),
            Chart(
                "sites",
                "Sites",
                "sites",
                Axis("site", "Site", positions={"Tonsil": 1, "Rare site": 2}),
                Axis("fitted", "Fitted"),
                "line",
                words={"Rare site": "Rare site in words"},
            ),
            Chart("people", "People", "people", Axis("id", "Person"), Axis("score", "Score"), "line"),
        ),
        checks=(Check("Enough cases", "caution", infants, "people"), Check("Size", "pass", adults, "risk")),
        notes=(
            Notes("Sites", (Statement.of("Rare site fits badly.", [Cell("sites", 1, "fitted")]),)),
            Notes("People", (Statement.of("{id} scored most.", id=Cell("people", 0, "id", str)), adults)),
        ),
        draws=(Draws("risk", np.random.default_rng(0).random((2, 50, 4)), tuple(ages), cases),),
        ledger=ledger,
        provenance=Provenance(
            {"obverse": "0.1.0"},
            (("cases.csv", "c0ffee" * 10 + "c0de"),),
            {"cases": {"file": ["/enclave/a.csv", "C:\\enclave\\b.csv"]}, "exposure": "HPV 16/18"},
        ),
        simulated="These cases are simulated.",
    )
