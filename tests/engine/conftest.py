import numpy as np
import pandas as pd
import pytest

from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import (
    Cell,
    Check,
    Column,
    Draws,
    Kind,
    Ledger,
    Notes,
    Provenance,
    Result,
    Statement,
    Table,
)


@pytest.fixture
def result():
    """Simulated. Of the cases, 7 is small, 23 hides it, and the rest may leave."""
    ledger = Ledger()
    cases = [(ledger.enter(count, True),) for count in (7, 23, 410, 0)]
    total = ledger.total([entry for (entry,) in cases])
    sites = [(ledger.enter(count, True),) for count in (300, 2)]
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
            Column("share", "Share", Kind.POOLED),
            Column("basis", "Basis", Kind.DERIVED, cases, instead=["some cases"] * 4),
        ),
    )
    by_site = Table(
        "sites",
        "Sites",
        pd.DataFrame({"site": pd.Categorical(["Tonsil", "Rare site"]), "fitted": [0.7, 0.4]}),
        (Column("site", "Site", Kind.LABEL, sites), Column("fitted", "Fitted", Kind.POOLED)),
    )
    summary = Table(
        "summary",
        "Summary",
        pd.DataFrame({"cases": [440], "infants": [7], "converged": [True], "rhat": [np.inf]}),
        (
            Column("cases", "Cases", Kind.COUNT, [(total,)]),
            Column("infants", "Infants", Kind.COUNT, cases[:1]),
            Column("converged", "Converged", Kind.POOLED),
            Column("rhat", "R-hat", Kind.POOLED),
        ),
    )
    people = Table(
        "people",
        "People",
        pd.DataFrame({"id": ["Patient A"], "score": [0.3]}),
        (Column("id", "Identifier", Kind.RECORD), Column("score", "Score", Kind.RECORD)),
    )
    infants = Statement("Infants had 7 cases.", (Cell("risk", 0, "cases"),))
    adults = Statement("Most had 410 cases.", (Cell("risk", 2, "cases"),))
    return Result(
        title="Risk by age",
        headline=Statement(infants.text, infants.cells, instead=adults),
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
            Notes("Sites", (Statement("Rare site fits badly.", (Cell("sites", 1, "fitted"),)),)),
            Notes("People", (Statement("Patient A scored most.", (Cell("people", 0, "id"),)), adults)),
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
