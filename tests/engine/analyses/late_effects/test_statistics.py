import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from obverse.engine import Task
from obverse.engine.analyses.late_effects.inputs.prepare import prepare
from obverse.engine.analyses.late_effects.model.person_time import FollowUp, Outcome
from obverse.engine.analyses.late_effects.model.search import benjamini_hochberg
from obverse.engine.stats.rate_tests import kernels
from obverse.engine.stats.rate_tests.cause_selection import select_causes
from obverse.engine.stats.rate_tests.estimates import RateDifferencePosterior, Strata
from support.late_effects.simulated_registry import example_plan, registry
from support.shared import shared_file


def log_p(strata, published, quick=False, enough=-np.inf):
    events, time = (np.column_stack([a + b, a]) for a, b in ((strata.n1, strata.n0), (strata.t1, strata.t0)))
    return kernels.log_p_values(events, time, np.array([1]), published, 0.0, quick, enough)[0]


def logarithm(text):
    digits, _, power = text.partition("e")
    return math.log(float(digits)) + int(power or 0) * math.log(10)


def test_the_28_reference_cases():
    cases = pd.read_csv(shared_file("data/late-effects/reference_values.csv"), dtype=str)
    assert len(cases) == 28
    for case in cases.itertuples():
        n1, t1, n0, t0 = (np.array(getattr(case, name).split(";"), float) for name in ("n1", "t1", "n0", "t0"))
        strata = Strata.of(np.column_stack([n1 + n0, n1]), np.column_stack([t1 + t0, t1]))
        posterior, events, share = (
            RateDifferencePosterior(strata),
            strata.n1 + strata.n0,
            strata.t1 / (strata.t1 + strata.t0),
        )
        logs = [
            (posterior.log_tail, case.posterior_tail),
            (log_p(strata, published=True), case.posterior_tail),
            (posterior.log_density(0), case.density_at_zero),
            (log_p(strata, published=False) if events.any() else math.log(0.5), case.mid_p),
            (kernels.log_binomial_tail(events, share, strata.n1.sum(), 1.0), case.exact_p),
        ]
        assert [own for own, _ in logs] == pytest.approx([logarithm(text) for _, text in logs], abs=1e-8), case.case
        stated = [float(text) for text in (case.posterior_mean, case.mh_difference, case.mh_se)]
        assert [posterior.mean, *strata.mantel_haenszel()] == pytest.approx(stated, rel=1e-8, abs=1e-14), case.case


@pytest.mark.slow
def test_the_mid_p_equals_plain_convolution_and_the_shortcut_hides_no_candidate():
    random = np.random.default_rng(1)
    for _ in range(1500):
        size = random.integers(1, 8)
        events, share = random.integers(1, random.choice([3, 60]), size), random.beta(0.4, 0.6, size).clip(1e-6, 0.999)
        exposed, mass = random.binomial(events, share ** random.choice([0.1, 0.7, 1.3])), np.ones(1)
        for n, x in zip(events, share, strict=True):
            mass = np.convolve(mass, stats.binom.pmf(np.arange(n + 1), n, x))
        wanted = mass[exposed.sum() + 1 :].sum() + mass[exposed.sum()] / 2
        strata = Strata(exposed * 1.0, share, events - exposed * 1.0, 1 - share)
        assert log_p(strata, False) == pytest.approx(math.log(wanted), abs=1e-8)
        assert wanted > 0.05 or log_p(strata, False, quick=True) == log_p(strata, False)
        assert log_p(strata, False, enough=0.0) >= math.log(wanted) - 1e-9


def test_the_posteriors_quantiles_are_those_of_a_difference_of_gammas():
    random = np.random.default_rng(1)
    gaps = random.gamma(8, 1 / 900, 10**6) - random.gamma(41, 1 / 20_000, 10**6)
    found = RateDifferencePosterior(Strata(*np.array([[7.0], [900], [40], [20_000]]))).quantiles([0.025, 0.5, 0.975])
    assert found == pytest.approx(np.quantile(gaps, [0.025, 0.5, 0.975]), abs=4e-5)


def test_q_values_are_benjamini_and_hochbergs():
    p = np.random.default_rng(1).random(30) ** 6
    wanted = stats.false_discovery_control(np.append(p, np.ones(170)))[:30]
    assert np.exp(benjamini_hochberg(np.log(p), 200)) == pytest.approx(wanted)


@pytest.mark.parametrize("given", [(), (1,), (0, 3, 7)])
@pytest.mark.parametrize("held", [(), (0,)])
def test_tallies_equal_counting_quarter_day_by_quarter_day(tmp_path, given, held):
    made = registry(3, 50, plan=example_plan)
    index = made.exposures.merge(made.persons)["diagnosed"]
    made.exposures["date"] = index + pd.to_timedelta(np.random.default_rng(0).integers(0, 4000, len(index)), "D")
    prepared = prepare(made.study(tmp_path, exposures={"date": "date"}), Task())
    people, code, members = prepared.people, int(np.diff(prepared.records.first).argmax()), prepared.exposed.members
    stops, days = dict(zip(*prepared.cases(code), strict=True)), []
    for person in range(1, len(people)):
        day = np.arange(people.entry[person], stops.get(person, people.exit[person]), 0.25)
        has = [day >= dict(zip(own.who, own.since, strict=True)).get(person, np.inf) for own in members]
        own = {
            "age": (day - people.birth[person]) // 3652.5,
            "era": ((day + 1) // 1).astype("datetime64[D]").astype("datetime64[Y]").astype(int) // 10,
            "lag": np.digitize(day - people.entry[person], [365.25, 1826.25]),
            "event": (day == day[-1]) * (person in stops),
            "given": sum(has[cause] * 2**cause for cause in given),
            "group": hash((people.sex[person], held and people.index[person] // 1826.25)),
        }
        days.append(pd.DataFrame(own).assign(exposed=has[5]))
    days = pd.concat(days).eval("n1 = event * exposed\nt1 = exposed / 4\nt = 0.25")
    wanted = days.groupby(["group", "given", "age", "era", "lag"])[["event", "n1", "t", "t1"]].sum()
    time = FollowUp.of(prepared, True).by(range(len(members)), held)
    outcome = Outcome(time, code, every=True, without=np.array([0]))
    found = np.hstack([own[:, [0, 6]] for own in outcome.tally(given)])
    assert wanted["event"].sum() > 3 and np.isfinite(members[5].since).any()
    assert sorted(found[found[:, 2] > 0].tolist()) == sorted(wanted.to_numpy(float).tolist())
    assert Outcome(time, code, without=np.array([0])).log_p([5, 6], given) == pytest.approx(
        outcome.log_p([5, 6], given)
    )


def scripted(matters):
    return lambda causes, given, _: [
        -10.0 - cause if matters(cause, set(given)) else -1.0 - cause / 9 for cause in causes
    ]


def test_every_smallest_explanation_is_kept():
    # 0 and 1 always go together, 2 is a second cause, and 3 only accompanies it.
    needs = {0: {1}, 1: {0}, 2: set(), 3: {2}}
    found = select_causes(4, scripted(lambda cause, given: not needs[cause] & given), 0.01)
    assert (found.sets, found.explained_by, found.approximate) == (((0, 2), (1, 2)), {3: (0, 2)}, False)


def test_without_an_admissible_set_the_weakest_are_removed():
    found = select_causes(3, scripted(lambda cause, given: (cause + 1) % 3 not in given), 0.01)
    assert (found.sets, found.explained_by, found.approximate) == (((2,),), {0: (1, 2), 1: (2,)}, True)
