"""A simulated study of three levels, for tests that change one thing about it."""

import pytest

from obverse.engine import InputError, Task, WorkFolder, build_study, run_study
from obverse.engine.analyses.risk.analysis import prepare
from support.level_worlds import LevelWorld, simulate

SMALL = LevelWorld()
WORK = WorkFolder()


def with_both(**keys):
    return {f"{source}.{key}": value for source in ("cases", "prevalence") for key, value in keys.items()}


def study(changes=(), world=SMALL):
    return build_study(simulate("small", 1, world)[0] | {"model": {"trees": 10}}, ".").changed(dict(changes))


def small(changes=(), world=SMALL):
    return run_study(study(changes, world), WORK)


def refusal(changes, world=SMALL):
    with pytest.raises(InputError) as raised:
        prepare(study(changes, world), Task())
    return raised.value.message
