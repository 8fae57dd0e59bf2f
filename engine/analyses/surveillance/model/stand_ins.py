"""The fitted cohorts as they are summarised for a release, with stand-ins in place of their counts of events."""

from dataclasses import replace

import numpy as np

from obverse.engine.analyses.surveillance.inputs.prepare import with_probabilities
from obverse.engine.analyses.surveillance.model.counts import CohortCounts
from obverse.engine.analyses.surveillance.model.planner import Fitted, Planner


def standing_in(planner: Planner, counts: CohortCounts) -> Planner:
    """The best schedules stay as they are: each is one choice, made from all the patients."""
    prepared, ledger, cohorts = planner.prepared, counts.ledger, {}
    for index, (name, fitted) in enumerate(planner.cohorts.items()):
        tallies, calibration = dict(fitted.group.tallies), fitted.calibration
        for row, entries in counts.estimated(name):
            events = np.where(tallies[row].months > 0, np.take(ledger.values, entries), 0)
            tallies[row] = replace(tallies[row], events=events)
        if calibration is not None:
            ratio = ledger.ratio(counts.calibration(name)[0])
            calibration = calibration | {
                key: ratio * calibration[key] for key in ("best", "draws") if key in calibration
            }
        group = with_probabilities(replace(fitted.group, tallies=tallies), index, prepared.settings, prepared.clock)
        cohorts[name] = Fitted.of(prepared, group, calibration)
    return replace(planner, cohorts=cohorts)
