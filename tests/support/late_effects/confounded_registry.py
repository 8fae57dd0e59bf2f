"""A simulated registry in which the first cancer, its stage and its era decide treatment and raise rates too.

Unlike `simulated_registry`, its effects multiply, its people differ in frailty, and time runs in years.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from support.late_effects.simulated_registry import Registry, as_dates

CANCERS = ("C22", "C40", "C49", "C62", "C64", "C69", "C71", "C74", "C81", "C83", "C91", "C92")
STAGES = ("I", "II", "III", "IV")
ROLES = {"primary": "cancer", "covariates": ["stage"]}


def confounded(seed, survivors=4000, treatments=20, codes=120, links=6, each=6, events=(15, 120)):
    """Beside the treatments' `links`, `each` outcomes follow from one cancer, from several, from stage and from era.

    A link is worth so many extra `events`. Returns the registry, and the true links from cancers and stages.
    """
    random = np.random.default_rng(seed)
    cancer = random.choice(len(CANCERS), survivors, p=random.dirichlet(np.full(len(CANCERS), 4)))
    stage, index = random.choice(4, survivors, p=[0.3, 0.3, 0.25, 0.15]), random.uniform(1970, 2010, survivors)
    age = random.uniform(0, 20, survivors)
    odds = np.where(random.random((len(CANCERS), treatments)) < 0.25, random.normal(0.7, 0.8, treatments), -3)[cancer]
    odds += np.outer(stage - 1.3, random.exponential(0.5, treatments))
    odds += np.outer(index - 1990, random.normal(0, 0.07, treatments))
    treated = random.random(odds.shape) < expit(odds)
    death = index + 5 + random.exponential(150 / (1 + stage))
    end = np.minimum(death, 2020)
    years, frailty = end - index - 5, random.gamma(3, 1 / 3, survivors)
    names = [f"treatment {number:02}" for number in range(treatments)]
    labels = [f"{letter}{number:02}" for letter in "GHIJKLMST" for number in range(100)][:codes]
    planted, background, rows = set(), set(), []
    for code, label in enumerate(labels):
        rate, kind = np.exp(random.normal(-7.3, 1)) * frailty, (code - links) // each if each else 4
        if code < links:
            cause = random.integers(treatments)
            extra = np.exp(random.uniform(*np.log(events)))
            rate = rate * np.where(treated[:, cause], 1 + extra / (rate * years)[treated[:, cause]].sum(), 1)
            planted.add((names[cause], label))
        elif kind < 2:
            # Those that share a treatment, which is the hardest to tell from it.
            own = np.argsort(pd.Series(treated[:, random.integers(treatments)]).groupby(cancer).mean())[-1 - 2 * kind :]
            rate = rate * np.where(np.isin(cancer, own), random.uniform(3, 10), 1)
            background |= {(CANCERS[one], label) for one in own}
        elif kind == 2:
            rate = rate * random.uniform(1.5, 2.3) ** stage
            background |= {(f"stage: {one}", label) for one in STAGES[1:]}
        elif kind == 3:
            rate = rate * np.exp(random.choice([-1, 1]) * random.uniform(0.04, 0.08) * (index - 1990))
        growth = random.uniform(0.01, 0.05)
        wait = np.log1p(random.exponential(size=survivors) * growth / (rate * np.exp(growth * (age - 20)))) / growth
        who = np.flatnonzero(wait < years - 0.01)
        rows.append(pd.DataFrame({"id": who, "date": as_dates((index + 5.005 + wait)[who]), "code": label}))
    persons = pd.DataFrame({"id": range(survivors), "group": "survivor", "sex": random.choice(["F", "M"], survivors)})
    persons = persons.assign(born=as_dates(index - age), diagnosed=as_dates(index), exit=as_dates(end))
    persons = persons.assign(died=1 * (end == death), cancer=np.take(CANCERS, cancer), stage=np.take(STAGES, stage))
    who, what = np.nonzero(treated)
    exposures = pd.DataFrame({"id": who, "exposure": np.take(names, what)})
    return Registry(persons, exposures, pd.concat(rows).assign(source="inpatient"), planted), background
