"""The counts of people behind a result. Each is a set of rows, and only an aggregate has to declare its sums."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import SupportsFloat

import numpy as np

from obverse.engine.base.arrays import Codes, Floats, Ints, Mask
from obverse.engine.base.checksums import checksum
from obverse.engine.tables.column import Positions
from obverse.engine.tables.dataset import Dataset

type Counts = tuple[int, ...]
"""The entries of a ledger that a value rests on. It is withheld with any of them, except those marked by `near`."""

PUBLIC: Counts = (0,)
"""For a value that rests on no restricted count. A value that names no entry at all is undeclared, and never leaves."""

ENOUGH = 101
"""More people than any profile calls few."""


def near(counts: Counts) -> Counts:
    """Mark entries whose withholding only blurs a value, because it is then computed from their stand-ins."""
    return tuple([entry if entry < 0 else ~entry for entry in counts])


@dataclass(frozen=True, eq=False)
class People:
    """Some rows of an input, to be counted."""

    ledger: "Ledger"
    data: Dataset
    restricted: bool
    places: Positions
    """Of each row, in the input as it was read."""
    sizes: Ints | None = None
    """For a table of groups, how many people each row stands for."""
    role: str = ""
    """Which of such a table's counts these are."""

    def take(self, rows: Positions | Mask) -> "People":
        return replace(self, places=self.places[rows], sizes=None if self.sizes is None else self.sizes[rows])

    def count(self, rows: Positions | Mask | None = None) -> int:
        """The entry for these rows, or for all."""
        some = self if rows is None else self.take(rows)
        return some.tally(np.zeros(len(some.places), np.int64), 1)[0]

    def tally(self, group: Codes, groups: int) -> list[int]:
        """An entry for each group. A row whose group is -1 is in none."""
        ledger, name = self.ledger, checksum(self._name, groups, group)
        if name not in ledger.named:
            ledger.named[name] = len(ledger.true)
            if self.restricted:
                ledger.groupings.append(Grouping(self, group, len(ledger.true), groups))
            for code, size in enumerate(np.bincount(group + 1, self.sizes, groups + 1)[1:]):
                ledger.append(int(size), self.restricted, None if self.restricted else f"{name} {code}")
        entries = list(range(ledger.named[name], ledger.named[name] + groups))
        ledger.total(entries)  # which may differ from another count by few, where none of its groups does
        return entries

    def declare(self, name: object, value: SupportsFloat) -> int:
        """The entry for a count whose rows are unknown, or are known to nobody outside."""
        return self.ledger.declare((self.data.layout, name), value, self.restricted)

    def at_least(self, value: SupportsFloat) -> int:
        """The entry for those behind a value that does not tell their number, and so goes only if they are few."""
        entry = self.declare("behind", min(float(value), ENOUGH))
        self.ledger.untold.add(entry)
        return entry

    @cached_property
    def _name(self) -> str:
        return checksum(self.data.key, self.data.inputs, self.restricted, self.role, self.places, self.sizes)


@dataclass(frozen=True, eq=False)
class Grouping:
    people: People
    group: Codes
    first: int
    """The entry of group 0."""
    groups: int


@dataclass(frozen=True, eq=False)
class StandIns:
    """What takes the place of a ledger's counts when its result is summarised for release. Arrays are by entry."""

    error: Floats
    """What rounding, or secret noise, adds to each count."""
    withheld: Mask
    small: Mask
    rounded: bool
    """Whether the counts that leave are rounded."""
    noise: float
    """The standard deviation of a withheld count's error."""
    secret: int
    """A seed that nobody outside has."""


@dataclass(eq=False)
class Ledger:
    """Every count of people that a result shows or could give away. Asking for one again gives the same entry."""

    true: list[int] = field(default_factory=lambda: [0])
    values: list[int] = field(default_factory=lambda: [0])
    """What to compute with and print: the true counts or, for a release, whole numbers that stand in for them."""
    restricted: list[bool] = field(default_factory=lambda: [False])
    """False for a count from a public source, which outsiders are taken to know."""
    groupings: list[Grouping] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=lambda: {0: "public"})
    """Of the entries that have no rows. They find the same count in another release."""
    unions: dict[int, Counts] = field(default_factory=dict)
    sums: list[tuple[int, Counts]] = field(default_factory=list)
    """The declared ones, as (total, parts). A sum of one part says that two entries are the same count."""
    least: dict[int, int] = field(default_factory=dict)
    """What outsiders know an entry to be at least, from the rules that chose it."""
    untold: set[int] = field(default_factory=set)
    layouts: set[str] = field(default_factory=set)
    """Of the restricted inputs."""
    named: dict[object, int] = field(default_factory=dict)
    stand_ins: StandIns | None = None

    def people(self, data: Dataset, restricted: bool) -> People:
        if restricted:
            self.layouts.add(data.layout)
        return People(self, data, restricted, data.places)

    def total(self, parts: Sequence[int]) -> int:
        """The entry for everyone in some others, which share nobody."""
        parts = tuple(parts)
        if len(parts) == 1:
            return parts[0]
        if parts not in self.named:
            restricted = any(self.restricted[part] for part in parts)
            self.named[parts] = entry = self.append(sum(self.true[part] for part in parts), restricted)
            self.unions[entry] = parts
        return self.named[parts]

    def declare(self, name: object, value: SupportsFloat, restricted: bool) -> int:
        """The entry for an aggregate. With the same name and value, it is the same count."""
        count = round(float(value))
        if (key := repr((name, count, restricted))) not in self.named:
            self.named[key] = self.append(count, restricted, key)
        return self.named[key]

    def split(self, whole: int, name: object, part: SupportsFloat) -> tuple[int, int]:
        """Entries for a part of a count whose members no outsider can know, and for the rest."""
        name, restricted = (name, self.true[whole]), self.restricted[whole]
        rest = self.true[whole] - float(part)
        both = self.declare(name, part, restricted), self.declare((name, "rest"), rest, restricted)
        self.equate(whole, both)
        return both

    def within(self, whole: int, name: object, parts: Sequence[int]) -> None:
        """Declare that some counts may leave little or nothing of a whole, unless they plainly overlap."""
        if parts and (rest := self.true[whole] - sum(self.true[part] for part in parts)) >= 0:
            restricted = any(self.restricted[entry] for entry in (whole, *parts))
            self.equate(whole, (*parts, self.declare((name, self.true[whole]), rest, restricted)))

    def equate(self, total: int, parts: Sequence[int]) -> None:
        """Declare a sum that no rows show."""
        if self.true[total] != sum(self.true[part] for part in parts):
            raise AssertionError("a declared sum does not hold")
        self.sums.append((total, tuple(parts)))

    def append(self, value: int, restricted: bool, name: str | None = None) -> int:
        if name is not None:
            self.names[len(self.true)] = name
        self.true.append(value)
        self.values.append(value)
        self.restricted.append(restricted)
        return len(self.true) - 1

    def standing_in(self, stand_ins: StandIns) -> "Ledger":
        """A copy to summarise with for a release. A restricted entry that is new in it is withheld."""
        values = np.round(self.true + stand_ins.error).astype(np.int64)
        # Which rows a table has must not tell a withheld count from zero.
        values = np.where(stand_ins.withheld & (stand_ins.error != 0), np.maximum(values, 1), values)
        own = {name: value.copy() for name, value in vars(self).items() if name != "stand_ins"}
        return Ledger(**own | {"values": values.tolist()}, stand_ins=stand_ins)

    def errors(self, entries: Sequence[int]) -> Floats:
        """How far each stand-in is from its count, before it is made a whole number of at least 1."""
        return self._of_stand_ins("error", entries).astype(float)

    def are_withheld(self, entries: Sequence[int]) -> Mask:
        return self._of_stand_ins("withheld", entries).astype(bool)

    def are_small(self, entries: Sequence[int]) -> Mask:
        """Always false on the screen, like `are_withheld`."""
        return self._of_stand_ins("small", entries).astype(bool)

    def are_exact(self, entries: Sequence[int]) -> bool:
        """Whether they all leave as they are. A rounded count does not, even if rounding happens not to change it."""
        rounded = self.stand_ins is not None and self.stand_ins.rounded
        return not (self.are_withheld(entries).any() or (rounded and any(self.restricted[entry] for entry in entries)))

    def ratio(self, entry: int) -> float:
        """A count's stand-in over the count, to scale what is proportional to it."""
        return self.values[entry] / self.true[entry] if self.true[entry] else 1.0

    def _of_stand_ins(self, name: str, entries: Sequence[int]) -> np.ndarray:
        if self.stand_ins is None:
            return np.zeros(len(entries))
        return np.array([getattr(self.stand_ins, name)[entry] for entry in entries])
