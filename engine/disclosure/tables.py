"""A table as it may leave: each cell kept, rounded, replaced by a bound or left empty, by what it rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np
import pandas as pd
from scipy import sparse

from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.wording import counted, listed
from obverse.engine.disclosure.profiles import Profile
from obverse.engine.results.ledger import Counts, Ledger
from obverse.engine.results.result import NEEDS_NO_COUNTS, Column, Kind, Result, Table, labels_in

NOTE = Column("note", "Note", Kind.PUBLIC)
BLURRED, BOUNDED, EMPTY = "blurred", "bound only: ", "withheld: "
RARE = "leaves out rows whose label is rare enough to point to a person."
MAIN_FIGURE, PRINTED, BLURRING = 30.0, 6.0, 0.05
"""What a cell is worth to a reader, beside one of a plain table; and how much of that it loses by being blurred."""
DIGITS = {Kind.POOLED: 3, Kind.RATIO: 3, Kind.AVERAGE: 2, Kind.DERIVED: 1}
HIDDEN_BY_ONE_DIGIT = 20
"""The smallest count, in steps of its rounding, that one digit of a value proportional to it cannot give back."""
STEPS_IN_AN_INTERVAL = 10


class Basis:
    """The entries that some rows rest on. Many columns and rows name the same ones, which are looked at once."""

    def __init__(self, counts: Sequence[Counts], result: Result) -> None:
        identities = np.fromiter(map(id, counts), np.int64)
        _, first, self.row = np.unique(identities, return_index=True, return_inverse=True)
        kinds = [counts[row] for row in first.tolist()]
        flat = np.fromiter(chain.from_iterable(kinds), np.int64)
        entries, starts = np.maximum(flat, ~flat), np.cumsum([0, *map(len, kinds)])
        blurs = (flat < 0) & (result.again is not None) & ~np.isin(entries, list(result.ledger.untold))
        self.undeclared: Mask = (np.diff(starts) == 0)[self.row]
        self.near, self.direct = (
            sparse.csr_array((own.astype(float), entries, starts), (len(kinds), len(result.ledger.true)), copy=True)
            for own in (blurs, ~blurs)
        )

    def any_direct(self, flags: Mask) -> Mask:
        return np.asarray(self.direct @ flags > 0)[self.row]

    def any_near(self, flags: Mask) -> Mask:
        return np.asarray(self.near @ flags > 0)[self.row]

    def smallest(self, values: Floats) -> Floats:
        """For each row, of its direct entries that have a positive value; infinite where none has."""
        own = np.where((self.direct.data > 0) & (values > 0)[self.direct.indices], values[self.direct.indices], np.inf)
        least = np.minimum.reduceat(np.append(own, np.inf), self.direct.indptr[:-1])
        return np.where(self.undeclared, np.inf, least[self.row])


def bases(table: Table, result: Result) -> dict[str, Basis]:
    """Of its columns that have counts."""
    found: dict[int, Basis] = {}
    for column in table.columns:
        declared = column.counts is not None and len(column.counts) == len(table.frame)
        if not declared and (column.counts is not None or column.kind not in NEEDS_NO_COUNTS):
            raise AssertionError(f"{table.name}.{column.name} does not declare its counts for every row")
        if column.counts is not None and id(column.counts) not in found:
            found[id(column.counts)] = Basis(column.counts, result)
    return {one.name: found[id(one.counts)] for one in table.columns if one.counts is not None}


def worth_of_entries(result: Result, tables: Sequence[Table]) -> tuple[Floats, Mask]:
    """What a reader of these tables loses with each entry, and whether it would blur an estimate."""
    drawn = [layer.table for chart in result.charts for layer in chart.layers]
    worth, blurring = np.zeros((2, len(result.ledger.true)))
    for table in (table for table in tables if len(table.frame)):
        weight = MAIN_FIGURE if table.name in drawn[:1] else PRINTED if table.in_report or table.name in drawn else 1
        own = bases(table, result)
        for column in (one for one in table.columns if one.name in own and one.kind != Kind.LABEL):
            basis, beside_the_point = own[column.name], column.kind == Kind.COUNT and not table.in_report
            # A row of a long table counts for less.
            rows = np.bincount(basis.row) / np.sqrt(len(table.frame))
            worth += (1 if beside_the_point else weight) * (rows @ basis.direct + BLURRING * (rows @ basis.near))
            blurring += rows @ basis.near
    for draws in result.draws:
        basis = Basis(draws.counts, result)
        worth += 1e-6 * (basis.direct + basis.near).sum(axis=0)
    return worth, blurring > 0


@dataclass(frozen=True)
class Rules:
    """What becomes of each entry of the ledger that a release is summarised with."""

    profile: Profile
    restricted: Mask
    small: Mask
    withheld: Mask
    told: Floats
    """Its value as it leaves, if it is restricted and does; otherwise 0."""
    recomputed: bool
    """Whether its estimates were computed from stand-ins."""

    @classmethod
    def of(cls, ledger: Ledger, profile: Profile, small: Mask, withheld: Mask, recomputed: bool) -> "Rules":
        restricted = np.array(ledger.restricted)
        small, withheld = (np.append(own, restricted[len(own) :]) for own in (small, withheld))
        told = np.where(restricted & ~withheld, profile.rounded(np.array(ledger.true)), 0.0)
        told[list(ledger.untold)] = 0
        return cls(profile, restricted, small, withheld, told, recomputed)


@dataclass(frozen=True)
class Output:
    """What an output checker is told of a table."""

    kinds: frozenset[Kind]
    """Of its cells that rest on restricted inputs."""
    smallest: float
    """The smallest count above 0 that those give or were computed from; infinite if there is none."""
    withheld: bool
    blurred: bool


@dataclass(frozen=True)
class ReleasedTable:
    table: Table
    kept: Mask
    """Which rows of the original it has. The other masks are by those rows too."""
    hidden: Mapping[str, Mask]
    """For each column, where its own value does not leave."""
    blurred: Mask
    lost_labels: frozenset[str]
    account: tuple[str, ...]
    output: Output


def named(table: Table) -> str:
    return f"The data behind the figure '{table.title}'" if table.plot_only else f"The table '{table.title}'"


def release_table(table: Table, result: Result, rules: Rules) -> ReleasedTable:
    rows, own, frame = len(table.frame), bases(table, result), table.frame.reset_index(drop=True)
    kept, blurred = np.ones(rows, bool), np.zeros(rows, bool)
    for column in (one for one in table.columns if one.kind == Kind.LABEL and one.name in own):
        kept &= ~own[column.name].any_direct(rules.small)
    cells = {column.name: frame[column.name] for column in table.columns}
    hidden = {name: np.zeros(rows, bool) for name in cells}
    kinds, smallest = set[Kind]([Kind.RECORD] * table.about_people), np.inf
    for column in (one for one in table.columns if one.kind not in NEEDS_NO_COUNTS):
        basis, values = own[column.name], cells[column.name]
        restricted = basis.any_direct(rules.restricted) | basis.any_near(rules.restricted)
        hide = basis.any_direct(rules.withheld)
        hide |= basis.undeclared & values.notna().to_numpy() & rules.restricted.any()
        values, too_fine = _rounded(column, frame, restricted, basis, rules)
        hide |= too_fine
        leaves = kept & ~hide & values.notna().to_numpy()
        blurred |= leaves & basis.any_near(rules.withheld)
        if (leaves & restricted).any():
            kinds.add(column.kind)
            smallest = min(smallest, basis.smallest(rules.told)[leaves].min())
        if hide.any():
            values = _blank(values, hide) if column.instead is None else _replaced(values, hide, column.instead)
        cells[column.name], hidden[column.name] = values, hide

    gone = {name: hide & kept for name, hide in hidden.items() if name != NOTE.name and (hide & kept).any()}
    empty = {name: hide & cells[name].isna().to_numpy() for name, hide in gone.items()}
    bounded = {name: hide & ~empty[name] for name, hide in gone.items() if cells[name].dtype.kind == "f"}
    columns = tuple(replace(column, counts=None, instead=None) for column in table.columns)
    if gone or blurred.any():
        if NOTE.name not in cells:
            cells[NOTE.name], columns = pd.Series([""] * rows), (*columns, NOTE)
        said = cells[NOTE.name].astype("str").fillna("").tolist(), np.where(blurred, BLURRED, "").tolist()
        lists = _listing(BOUNDED, bounded, rows), _listing(EMPTY, empty, rows)
        cells[NOTE.name] = pd.Series("; ".join(filter(None, parts)) for parts in zip(*said, *lists, strict=True))
    shown = pd.DataFrame({name: _only_rows(values, kept) for name, values in cells.items()})
    released = replace(table, frame=shown, columns=columns)
    lost = frozenset(labels_in(table) - labels_in(released)) if not kept.all() else frozenset()
    output = Output(frozenset(kinds), smallest, bool(gone) or not kept.all(), bool(blurred.any()))
    return ReleasedTable(released, kept, hidden, blurred, lost, _account(table, kept, gone), output)


def _account(table: Table, kept: Mask, gone: Mapping[str, Mask]) -> tuple[str, ...]:
    account = []
    if gone:
        affected = int(np.any(list(gone.values()), axis=0).sum())
        where = f" in {affected:,} of its {counted(int(kept.sum()), 'row')}" if len(kept) > 1 else ""
        account.append(f"{named(table)} has values withheld{where}: {listed(gone, most=12)}.")
    if not kept.all():
        account.append(f"{named(table)} {RARE}")
    return tuple(account)


def _listing(heading: str, flags: Mapping[str, Mask], rows: int) -> list[str]:
    """For each row, the names whose flag it has."""
    if not flags:
        return [""] * rows
    own = list(zip(*(flag.tolist() for flag in flags.values()), strict=True))
    texts = {kind: heading + ", ".join(compress(flags, kind)) if any(kind) else "" for kind in set(own)}
    return [texts[kind] for kind in own]


def _rounded(
    column: Column, frame: pd.DataFrame, restricted: Mask, basis: Basis, rules: Rules
) -> tuple[pd.Series, Mask]:
    """With the rows that no rounding would make safe."""
    values, base, too_fine = frame[column.name], rules.profile.round_to, np.zeros(len(frame), bool)
    if not restricted.any() or (base == 1 and not (rules.recomputed and column.kind == Kind.POOLED)):
        return values, too_fine
    if column.kind == Kind.COUNT:
        return values.mask(restricted, rules.profile.rounded(values)), too_fine
    kind = column.kind if rules.recomputed or column.kind == Kind.AVERAGE else Kind.DERIVED
    if values.dtype.kind not in "iuf":
        return values, restricted & (values != "").to_numpy(bool) & (kind == Kind.DERIVED)
    numbers = values.to_numpy(float, na_value=np.nan)
    if kind == Kind.DERIVED:
        few = basis.smallest(rules.told) < HIDDEN_BY_ONE_DIGIT * base
        too_fine = restricted & np.isfinite(numbers) & (few | (column.instead is not None))
    with np.errstate(divide="ignore", invalid="ignore"):
        step = 10 ** (np.floor(np.log10(np.abs(numbers))) + 1 - DIGITS[kind])
        if kind == Kind.POOLED and column.limits and set(column.limits) <= set(frame):
            width = (frame[column.limits[1]] - frame[column.limits[0]]).to_numpy(float)
            # A skewed interval's lower end keeps two digits.
            warranted = np.fmin(10 ** np.floor(np.log10(width / STEPS_IN_AN_INTERVAL)), 10 * step)
            step = np.where(width > 0, warranted, step)
        # Dividing by a whole power of ten leaves no stray digits.
        rough = np.where(step < 1, np.round(numbers / step) / np.round(1 / step), np.round(numbers / step) * step)
    rough = pd.Series(np.where(np.isfinite(rough), rough, numbers))
    return values.mask(restricted, rough if values.dtype.kind == "f" else rough.round().astype(values.dtype)), too_fine


def _replaced(values: pd.Series, hide: Mask, instead: Sequence[str] | Sequence[float]) -> pd.Series:
    if values.dtype.kind == "f":
        return values.mask(hide, pd.Series(instead, dtype=float))
    return values.astype("str").mask(hide, pd.Series(instead, dtype="str"))


def _blank(values: pd.Series, hide: Mask) -> pd.Series:
    """Whole numbers stay whole. They are overwritten first, since a nullable array only masks what it held."""
    if values.dtype.kind in "iub":
        nullable = values.astype("boolean" if values.dtype.kind == "b" else "Int64")
        return nullable.mask(hide, False if values.dtype.kind == "b" else 0).mask(hide)
    return values.mask(hide)


def _only_rows(values: pd.Series, kept: Mask) -> pd.Series:
    values = values.copy(deep=False) if kept.all() else values[kept].reset_index(drop=True)
    values.attrs = {}
    return values.cat.remove_unused_categories() if isinstance(values.dtype, pd.CategoricalDtype) else values
