"""Codes that are not in their stated system. A few are set aside, and more are a question."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.codes import icd9, icd10
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.settings import Coded
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.errors import Answer
from obverse.engine.base.wording import quoted
from obverse.engine.tables.dataset import Dataset, Loss

FEW, SMALL_SHARE = 5, 0.02
NATIONAL = "national codes"
STRAY = "A code that is not in its system"


@dataclass(frozen=True)
class Strays:
    """Its masks have a place for each row."""

    rows: Mask
    icd9: Mask
    """Those whose stray is an ICD-9 code."""
    words: tuple[str, ...]
    column: str
    systems: frozenset[str]

    @classmethod
    def none(cls, rows: int, systems: frozenset[str]) -> "Strays":
        return cls(np.zeros(rows, bool), np.zeros(rows, bool), (), "", systems)

    def with_column(self, name: str, cell_of_row: Ints, words: list[list[str]]) -> "Strays":
        if not any(words):
            return self
        nine = np.array([any(map(icd9.without_dot, own)) for own in words])[cell_of_row]
        return replace(
            self,
            rows=self.rows | np.array(list(map(bool, words)))[cell_of_row],
            icd9=self.icd9 | nine,
            words=tuple(dict.fromkeys([*self.words, *(word for own in words for word in own)])),
            column=self.column or name,
        )

    def losses(self, data: Dataset, source: Coded, day: Floats, used: Mask) -> list[Loss]:
        """Even a small share is a question where it is most of one register's year."""
        if not (rows := self.rows & used).any():
            return []
        register = data.labels(source.source).codes if source.source else np.zeros(len(data), int)
        by_year = pd.Series(rows[used]).groupby([register[used], day[used] // YEAR]).agg(["sum", "mean"])
        many = rows.sum() >= FEW and rows.sum() > SMALL_SHARE * used.sum()
        many |= ((by_year["sum"] >= FEW) & (by_year["mean"] > 0.5)).any() or rows.sum() == used.sum()
        examples = quoted([word[:30] for word in self.words[:4]])
        loss = Loss(
            "codes of another system", "a code is not in the stated system", data, rows, self.column, "code_system"
        )
        if not many:
            return [replace(loss, among=used, answered=True)]
        return [
            replace(
                loss,
                among=used,
                remedies=self._remedies(data, source, day, used),
                acceptance=data.answer("Leave them out", {"accept": [*data.accepted, loss.name]}, assumed_before=True),
                doubt=f"Codes such as {examples} are never cut to fit. Say which code system they are in",
            )
        ]

    def _remedies(self, data: Dataset, source: Coded, day: Floats, used: Mask) -> list[Answer]:
        rows, nine, answers = self.rows & used, self.icd9 & used, []

        def rule(title: str, **keys: object) -> Answer:
            return data.answer(title, {"systems": [keys, *(source.stated("systems") or [])]})

        register = data.labels(source.source) if source.source else None
        for name in () if register is None else register.categories:
            if rows[own := used & (register == name)].sum() > 0.5 * own.sum() and own.sum() < used.sum():
                system = "icd9" if nine[own].sum() > 0.8 * rows[own].sum() else "other"
                title = f"'{name}' is in {'ICD-9' if system == 'icd9' else 'another system'}"
                answers.append(rule(title, source=name, system=system))
        if nine.sum() > 0.5 * rows.sum() and self.systems == {"icd10"}:
            last = np.datetime64(int(day[nine].max()), "D")
            if nine.sum() > (1 - SMALL_SHARE) * used.sum():
                answers.append(data.answer("They are all ICD-9", {"code_system": "icd9"}))
            elif nine[used & (day <= day[nine].max())].mean() > 1 - SMALL_SHARE:
                answers.append(rule(f"They are ICD-9 until {last}", end=str(last), system="icd9"))
        if self.systems <= {"icd9", "icd10"} and (nine.any() or "icd9" in self.systems):
            answers.append(data.answer("ICD-9 and ICD-10 are mixed", {"code_system": "both"}))
        if not data.accepts(NATIONAL) and any(
            icd10.category(word, True) and not icd10.category(word) for word in self.words
        ):
            answers.append(data.answer("They are a national edition of ICD-10", {"accept": [*data.accepted, NATIONAL]}))
        return [*answers, data.answer("Keep every code as it is written", {"code_system": "other"})]
