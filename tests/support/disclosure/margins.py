"""Someone outside the enclave who has only the exported files, and tries to work out what was withheld."""

import csv
import itertools

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp

from obverse.engine.disclosure.suppression import Suppression, are_small
from obverse.engine.results.ledger import Ledger
from obverse.engine.results.result import Column, Kind, Provenance, Result, Table
from obverse.engine.results.statements import Statement


class Outsider:
    """Knows the released counts (None where withheld), the sums as (total, parts), and that zeros are released."""

    def __init__(self, counts, sums):
        self.counts, self.sums = counts, sums
        self.unknown = [key for key, value in counts.items() if value is None]

    def allows(self, key, lowest, highest, small=None):
        """Whether whole counts fit everything known with this one in a range. `small` tells which are 1-10."""
        matrix, known = np.zeros((len(self.sums), len(self.unknown))), np.zeros(len(self.sums))
        for row, (total, parts) in enumerate(self.sums):
            for term, sign in [(total, 1), *((part, -1) for part in parts)]:
                if self.counts[term] is None:
                    matrix[row, self.unknown.index(term)] += sign
                else:
                    known[row] -= sign * self.counts[term]
        limits = {
            one: (1, np.inf) if small is None else (1, 10) if one in small else (11, np.inf) for one in self.unknown
        }
        limits[key] = (lowest, highest)
        if lowest > highest:
            return False
        answer = milp(
            np.zeros(len(self.unknown)),
            constraints=LinearConstraint(matrix, known, known),
            bounds=Bounds(*np.array(list(limits.values())).T),
            integrality=1,
        )
        assert answer.status in (0, 2), answer.message
        return answer.status == 0


def _margin_sums(keys):
    return [
        (total, [key for key in keys if key[way] != "All" and (*key[:way], "All", *key[way + 1 :]) == total])
        for total in keys
        for way, label in enumerate(total)
        if label == "All"
    ]


def read_margins(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    counts = {
        tuple(value for name, value in row.items() if name.startswith("way")): int(row["n"]) if row["n"] else None
        for row in rows
    }
    return Outsider(counts, _margin_sums(list(counts)))


def margins_result(counts, public=lambda key: False):
    """A result that shows an array of counts with all its margins, and those counts by their labels."""
    truth = {
        key: int(counts[tuple(slice(None) if label == "All" else int(label) for label in key)].sum())
        for key in itertools.product(*([*map(str, range(size)), "All"] for size in counts.shape))
    }
    ledger = Ledger()
    entries = {key: ledger.declare(key, value, not public(key)) for key, value in truth.items()}
    for total, parts in _margin_sums(list(truth)):
        ledger.equate(entries[total], [entries[part] for part in parts])
    ways = [f"way{way}" for way in range(counts.ndim)]
    frame = pd.DataFrame(list(truth), columns=ways).assign(n=list(truth.values()))
    shown = Column("n", "People", Kind.COUNT, [(entry,) for entry in entries.values()])
    table = Table("counts", "Counts", frame, (*(Column(way, way, Kind.LABEL) for way in ways), shown))
    return Result("Margins", Statement(""), (table,), (), (), (), (), ledger, Provenance({}, (), {})), truth


def small_only(counts, profile, *_):
    """In place of `suppress`, it plants the lack of any secondary suppression."""
    return Suppression(are_small(counts, profile), are_small(counts, profile))
