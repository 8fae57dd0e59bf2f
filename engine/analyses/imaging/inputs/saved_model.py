"""The final model as a plain table, which can be read by eye and applied to new patients."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.settings import FURTHER, ImagingStudy
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.files import replacing
from obverse.engine.base.wording import listed, quoted
from obverse.engine.export.formula_escaping import inert_frame
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.stats.classifiers.linear import MODELS, Classifier
from obverse.engine.stats.classifiers.ridge import LEVELS, RidgeModel
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

INTERCEPT, RIDGE = "(intercept)", "ridge"
QUANTILES = [f"q{number}" for number in range(1, len(LEVELS) + 1)]
MOST_FAR = 0.1
"""The share of a patient's features that may lie beyond the training range by more than its width."""


@dataclass(frozen=True)
class SavedModel:
    names: tuple[str, ...]
    low: Floats
    high: Floats
    """Each feature's range in the training patients."""
    classifier: RidgeModel | Classifier
    data: Dataset

    def scores(self, values: Floats) -> dict[str, Floats]:
        """By model, with the main one first. Above 0 predicts positive."""
        if isinstance(self.classifier, RidgeModel):
            return {RIDGE: self.classifier.log_odds(values)}
        return dict(zip(MODELS, self.classifier.scores(values).T, strict=True))

    def far_outside(self, values: Floats) -> Mask:
        """The patients who are so unlike the training ones that a score would mean nothing."""
        width = self.high - self.low
        far = (values < self.low - width) | (values > self.high + width)
        return np.asarray((far & (width > 0)).sum(axis=1) > MOST_FAR * np.count_nonzero(width))

    def values(self, features: pd.DataFrame) -> Floats:
        """Patient by the model's features. Where one side names no sequence, the other may name a single one."""
        wanted, names = [level_key(name) for name in self.names], [level_key(name) for name in features.columns]
        ours, theirs = _sequences(self.names), _sequences(features.columns)
        if len(ours) == len(theirs) == 1 and "" in ours | theirs:
            wanted, names = ([name.rpartition(": ")[2] for name in own] for own in (wanted, names))
        place = {name: number for number, name in enumerate(names)}
        if missing := [name for name, key in zip(self.names, wanted, strict=True) if key not in place]:
            raise InputError(f"The model needs {quoted(missing, 3)}, which these patients do not all have.", "model")
        return features.to_numpy()[:, [place[key] for key in wanted]]

    def require_sequences(self, present: Iterable[str]) -> None:
        needed, named = _sequences(self.names) - {""}, {level_key(name) for name in present}
        if (lacking := [name for name in sorted(needed) if level_key(name) not in named]) and named != {""}:
            raise InputError(f"The model needs a sequence named {quoted(lacking)}.", "model.file")

    def overlaps_training(self, values: Floats) -> bool:
        """Its ranges are training patients' own values, which nobody else would match to twelve digits."""
        ends = np.stack([self.low, self.high])[:, None]
        exact = (np.isclose(values, ends, 1e-12, 0) & (ends != ends.round(6))).any(axis=1).all(axis=0).any()
        # A table that has since been rounded must match them all.
        rounded = np.isclose(values, ends, 1e-5, 1e-6).any(axis=1).all() and (ends != ends.round(3)).sum() > 1
        return bool(exact or rounded)


def _sequences(names: Iterable[str]) -> set[str]:
    return {name.rpartition(": ")[0] for name in names}


def _extraction(settings: ImagingStudy) -> list[str]:
    """Which features were asked for changes none of them."""
    own = settings.extraction
    stated = own.model_dump(mode="json", exclude={"segment", *FURTHER}) | own.further if settings.images else {}
    stated = {
        key: value for key, value in stated.items() if key not in ("features", "original", "wavelets", "log_sigmas")
    }
    return [f"({key} = {json.dumps(float(value) if type(value) is int else value)})" for key, value in stated.items()]


def _table(name: str, title: str, frame: pd.DataFrame, caption: str, settings: ImagingStudy, restricted: bool) -> Table:
    """Its last rows are the extraction settings, under which alone its features mean the same."""
    frame = pd.concat([frame, pd.DataFrame({"feature": _extraction(settings)}, dtype="str")], ignore_index=True)
    # The lowest and highest values are single patients' own.
    kind = Kind.RECORD if restricted else Kind.PUBLIC
    titles = {"low": "Lowest", "high": "Highest", "svm": "SVM weight", "logistic": "Logistic weight", RIDGE: "Weight"}
    columns = tuple(Column(own, titles.get(own, own.capitalize()), kind) for own in frame.columns)
    return Table(
        name,
        title,
        frame,
        columns,
        caption=caption + " The last rows are the extraction settings." * bool(settings.images),
    )


def model_table(model: RidgeModel, features: pd.DataFrame, settings: ImagingStudy, restricted: bool) -> Table:
    ranges = pd.DataFrame({"low": features.min().to_numpy(), "high": features.max().to_numpy()})
    frame = pd.DataFrame({"feature": [*features.columns, INTERCEPT], RIDGE: model.weights})
    frame = frame.join(ranges).join(pd.DataFrame(model.knots, columns=QUANTILES))
    caption = (
        "The log odds are the intercept plus each weight times its feature's normal score. That runs from −2.5 at q1 "
        "to 2.5 at q11, linearly between neighbours, and is their mean where several equal the value."
    )
    return _table("model", "Final model", frame, caption, settings, restricted)


def published_model_table(
    classifier: Classifier, names: Sequence[str], settings: ImagingStudy, restricted: bool
) -> Table:
    frame = pd.DataFrame(
        {
            "feature": [*(names[one] for one in classifier.chosen), INTERCEPT],
            "low": np.append(classifier.low, np.nan),
            "high": np.append(classifier.high, np.nan),
            **dict(zip(MODELS, classifier.weights.T, strict=True)),
        }
    )
    caption = "A feature's code is floor(10 (value − lowest) / (highest − lowest)), kept within 0 to 9."
    name = "model" if settings.revision == 1 else "published_model"
    return _table(name, "Final model of the paper's pipeline", frame, caption, settings, restricted)


def write_model(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        inert_frame(frame).to_csv(draft, index=False)


def was_reoriented(model: Dataset) -> bool:
    return bool(model.matches("feature", ("(reorient = true)",)).any())


def read_model(data: Dataset, settings: ImagingStudy) -> SavedModel:
    names = [str(name) for name in data.labels("feature")]
    count, weighted = names.index(INTERCEPT) if INTERCEPT in names else 0, (RIDGE,) if data.has(RIDGE) else MODELS
    weights = np.column_stack([data.numbers(name) for name in weighted])[: count + 1]
    low, high, *knots = ends = [data.numbers(name)[:count] for name in ("low", "high", *QUANTILES * data.has(RIDGE))]
    if not (count and np.isfinite(weights).all() and np.isfinite(ends).all()):
        raise InputError(f"{data.name} is not a whole model, as Obverse saves one.", "model.file")
    ours, theirs = (
        {level_key(text): text.strip("()") for text in own} for own in (_extraction(settings), names[count + 1 :])
    )
    if ours and (other := [text for key, text in theirs.items() if key not in ours]):
        raise InputError(f"The model was fitted with {listed(other)}. Extract in the same way.", "extraction")
    if theirs and (other := [text for key, text in ours.items() if key not in theirs and text.split()[0] in FURTHER]):
        raise InputError(f"The model was fitted without {listed(other)}. Extract in the same way.", "extraction")
    classifier = (
        RidgeModel(np.column_stack(knots), weights[:, 0]) if knots else Classifier(np.arange(count), low, high, weights)
    )
    return SavedModel(tuple(names[:count]), low, high, classifier, data)
