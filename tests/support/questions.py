"""Answering a study's questions as its user would."""

import pytest

from obverse.engine import InputError, Task


def prepared(study):
    return study.analysis.steps.prepare(study, Task())


def question(study, match):
    with pytest.raises(InputError, match=match) as asked:
        prepared(study)
    assert asked.value.answers
    return asked.value


def answered(study, match, title):
    """The study, once the question that matches has been given the answer whose title starts so."""
    (answer,) = [answer for answer in question(study, match).answers if answer.title.startswith(title)]
    return study.changed(answer.changes)


def remarks(*datasets):
    return " ".join(remark.text for data in datasets for remark in data.remarks)
