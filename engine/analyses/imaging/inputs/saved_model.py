"""The final model as a plain table, which can be read by eye and applied to new patients."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.settings import ImagingStudy
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.files import replacing
from obverse.engine.base.wording import listed, quoted
from obverse.engine.export.formula_escaping import inert_frame
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.stats.classifiers.linear import MODELS, Classifier
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

INTERCEPT = "(intercept)"


@dataclass(frozen=True)
class SavedModel:
    names: tuple[str, ...]
    classifier: Classifier
    data: Dataset

    def values(self, features: pd.DataFrame) -> Floats:
        """Patient by the model's features. Where one side names no sequence, the other may name a single one."""
        wanted, names = [level_key(name) for name in self.names], [level_key(name) for name in features.columns]
        ours, theirs = _sequences(self.names), _sequences(features.columns)
        if len(ours) == len(theirs) == 1 and "" in ours | theirs:
            wanted, names = ([name.rpartition(": ")[2] for name in own] for own in (wanted, names))
        if missing := [name for name, key in zip(self.names, wanted, strict=True) if key not in names]:
            raise InputError(f"The model needs {quoted(missing, 3)}, which these patients do not all have.", "model")
        return features.to_numpy()[:, [names.index(key) for key in wanted]]

    def require_sequences(self, present: Iterable[str]) -> None:
        needed, named = _sequences(self.names) - {""}, {level_key(name) for name in present}
        if (lacking := [name for name in sorted(needed) if level_key(name) not in named]) and named != {""}:
            raise InputError(f"The model needs a sequence named {quoted(lacking)}.", "model.file")

    def overlaps_training(self, values: Floats) -> bool:
        """Its ranges are training patients' own values, which nobody else would match to twelve digits."""
        ends = np.stack([self.classifier.low, self.classifier.high])[:, None]
        exact = (np.isclose(values, ends, 1e-12, 0) & (ends != ends.round(6))).any(axis=1).all(axis=0).any()
        # A table that has since been rounded must match them all.
        rounded = np.isclose(values, ends, 1e-5, 1e-6).any(axis=1).all() and (ends != ends.round(3)).sum() > 1
        return bool(exact or rounded)


def _sequences(names: Iterable[str]) -> set[str]:
    return {name.rpartition(": ")[0] for name in names}


def _extraction(settings: ImagingStudy) -> dict[str, str]:
    stated = settings.extraction.model_dump(mode="json", exclude={"segment"}) if settings.images else {}
    numbers = {key: float(value) if type(value) is int else value for key, value in stated.items()}
    return {f"({key} = {json.dumps(value)})": key for key, value in numbers.items()}


def model_table(classifier: Classifier, names: Sequence[str], settings: ImagingStudy, restricted: bool) -> Table:
    """Its last rows are the extraction settings, under which alone its features mean the same."""
    frame = pd.DataFrame(
        {
            "feature": [*(names[one] for one in classifier.chosen), INTERCEPT],
            "low": np.append(classifier.low, np.nan),
            "high": np.append(classifier.high, np.nan),
            **dict(zip(MODELS, classifier.weights.T, strict=True)),
        }
    )
    frame = pd.concat([frame, pd.DataFrame({"feature": list(_extraction(settings))}, dtype="str")], ignore_index=True)
    # The lowest and highest values are single patients' own.
    kind = Kind.RECORD if restricted else Kind.PUBLIC
    titles = {
        "feature": "Feature",
        "low": "Lowest",
        "high": "Highest",
        "svm": "SVM weight",
        "logistic": "Logistic weight",
    }
    caption = "A feature's code is floor(10 (value − lowest) / (highest − lowest)), kept within 0 to 9."
    if settings.images:
        caption += " The last rows are the extraction settings."
    return Table("model", "Final model", frame, tuple(Column(*own, kind) for own in titles.items()), caption=caption)


def write_model(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        inert_frame(frame).to_csv(draft, index=False)


def was_reoriented(model: Dataset) -> bool:
    return bool(model.matches("feature", ("(reorient = true)",)).any())


def read_model(data: Dataset, settings: ImagingStudy) -> SavedModel:
    names = [str(name) for name in data.labels("feature")]
    numbers = np.column_stack([data.numbers(name) for name in ("low", "high", *MODELS)])
    count = names.index(INTERCEPT) if INTERCEPT in names else -1
    if count < 0 or not (np.isfinite(numbers[:count]).all() and np.isfinite(numbers[count, 2:]).all()):
        raise InputError(f"{data.name} is not a whole model, as Obverse saves one.", "model.file")
    own = {level_key(text) for text in _extraction(settings)}
    if own and (other := [text.strip("()") for text in names[count + 1 :] if level_key(text) not in own]):
        raise InputError(f"The model was fitted with {listed(other)}. Extract in the same way.", "extraction")
    classifier = Classifier(np.arange(count), numbers[:count, 0], numbers[:count, 1], numbers[: count + 1, 2:])
    return SavedModel(tuple(names[:count]), classifier, data)
