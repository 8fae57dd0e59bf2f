"""The one step between a result and the files that leave the enclave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath

import numpy as np
from threadpoolctl import threadpool_limits

from obverse.engine.base.arrays import Floats
from obverse.engine.base.memory import collection_paused
from obverse.engine.base.task import Task
from obverse.engine.base.wording import counted
from obverse.engine.disclosure.charts import release_charts
from obverse.engine.disclosure.profiles import Profile, policy
from obverse.engine.disclosure.record import Record, Told
from obverse.engine.disclosure.study_copy import released_settings
from obverse.engine.disclosure.tables import (
    RARE,
    Basis,
    Output,
    ReleasedTable,
    Rules,
    named,
    release_table,
    worth_of_entries,
)
from obverse.engine.results.ledger import PUBLIC, Ledger
from obverse.engine.results.presentation import names_of, presented
from obverse.engine.results.result import Draws, Offer, Provenance, Result, labels_in
from obverse.engine.results.statements import Cell, Statement

ON_REQUEST = "is about single people, and was included on request."
NO_RULE = "No count here comes from a restricted input, so small counts are shown."
BLURRING = (
    "Model estimates were computed with a secret error of about 2 in each withheld count, and rounded. Those nearest "
    "to one are noted as blurred, and differ a little from the estimates on the screen."
)


@dataclass(frozen=True)
class Release:
    """A result after disclosure control, with an account of what was done to it."""

    result: Result
    """Only what may leave."""
    withheld: tuple[str, ...]
    """Sentences that say what was withheld. They may leave too."""
    rule: str
    """The rule that was applied, in words."""
    profile: Profile
    outputs: Mapping[str, Output]
    """By table."""
    people: str
    """How many its models were fitted to, as far as that may be told."""
    merge: Offer | None = field(default=None, repr=False)
    """The wider bands or periods that would save the most. It is for the screen."""
    told: Told | None = field(default=None, repr=False)
    """For the record of releases, and as restricted as the inputs. None where they are all public."""


def record_of(result: Result) -> Record | None:
    provenance = result.provenance
    return None if provenance.folder is None else Record(provenance.folder, provenance.paths)


def release(
    result: Result,
    records: bool = False,
    task: Task | None = None,
    profile: str | None = None,
    earlier: Sequence[Told] | None = None,
) -> Release:
    """Apply statistical disclosure control to a result, and return what may leave.

    Small restricted counts and their secondary suppressions are blanked, with every value and draw that gives one.
    Models are summarised again with stand-ins for those counts, and with the others rounded if the profile says so.
    Rows with a rare label are left out, and figures and sentences are cut to match. The result is not changed, and
    nothing is recorded.

    Parameters
    ----------
    result : Result
    records : bool, default False
        Whether to include tables about single people.
    task : Task, optional
        For progress and cancellation.
    profile : str, optional
        The name of a disclosure profile. Without it, the site's default applies.
    earlier : sequence of Told, optional
        The releases to protect it against. Without it, those in the study's record.

    Returns
    -------
    Release
        Its result has an empty ledger, since that holds the true counts.

    Raises
    ------
    InputError
        If the profile is unknown, the site requires another, or the site's policy or the record cannot be read.
    """
    # Its products are small, and more threads would only spin.
    with threadpool_limits(1, "blas"), collection_paused():
        return _release(result, records, task or Task(), profile, earlier)


def _release(result: Result, records: bool, task: Task, profile: str | None, earlier: Sequence[Told] | None) -> Release:
    site, ledger = policy(), result.ledger
    chosen, restricted = site.choose(profile), any(ledger.restricted)
    account = [
        f"{named(table)} is about single people, and was left out."
        for table in result.tables
        if table.about_people and not records
    ]
    rule = [chosen.rule if restricted else NO_RULE]
    rule += [f"{named(table)} {ON_REQUEST}" for table in result.tables if table.about_people and records]
    small = withheld = np.zeros(len(ledger.true), bool)
    summarised, recomputed, told, merge, afterword = result, False, None, None, []
    if restricted:
        from obverse.engine.disclosure.protection import protect

        worth, modelled = worth_of_entries(result, [table for table in result.tables if not table.about_people])
        if earlier is None:
            earlier = record.earlier(ledger.layouts) if (record := record_of(result)) else ()
        protection = protect(ledger, worth, chosen, earlier, task)
        stand_ins, told = protection.stand_ins, protection.told
        small, withheld = stand_ins.small, stand_ins.withheld
        recomputed = result.again is not None and (stand_ins.rounded or bool((withheld & modelled).any()))
        if result.again is not None and (recomputed or withheld.any()):
            summarised = result.again(ledger.standing_in(stand_ins), task)
        merge = _best_merge(result, worth * small, chosen)
        if protection.for_earlier:
            afterword.append("Some counts are withheld because an earlier package could be subtracted from them.")
        if not protection.complete:
            afterword.append(
                "Released zeros, public counts or earlier packages narrow down some withheld counts, whatever else is "
                "withheld. Wider groups may avoid that."
            )

    rules = Rules.of(summarised.ledger, chosen, small, withheld, recomputed)
    tables: dict[str, ReleasedTable] = {}
    for table in (table for table in summarised.tables if records or not table.about_people):
        task.check()
        tables[table.name] = release_table(table, summarised, rules)
        account += tables[table.name].account
        if not table.plot_only and len(table.frame) < len(result.get(table.name, ())):
            account.append(f"{named(table)} {RARE}")
    charts = release_charts(summarised.charts, summarised, tables)
    drawn = {chart.name for chart in charts}
    account += [f"The figure '{chart.title}' was left out." for chart in result.charts if chart.name not in drawn]
    if any(one.blurred.any() for one in tables.values()):
        account.append(BLURRING)
    exact = not (withheld.any() or (chosen.round_to > 1 and restricted))
    sentences = _Sentences(tables, restricted, names_of(result))
    released = _released(summarised, tables, sentences, drawn)
    released = replace(
        released,
        charts=charts,
        draws=tuple(_release_draws(draws, summarised, rules) for draws in summarised.draws),
        provenance=_provenance(result, tables, profile or site.default, restricted, exact),
    )
    if sentences.reworded:
        account.append("Sentences that quote withheld values were reworded or left out.")
    if result.provenance.inputs and not exact:
        account.append("The inputs' checksums were left out, since they could confirm a guess at a withheld count.")
    outputs = {name: one.output for name, one in tables.items()}
    people = _people(result, rules, worth > 0) if restricted else ""
    return Release(
        presented(released),
        tuple(dict.fromkeys(account + afterword)),
        " ".join(rule),
        chosen,
        outputs,
        people,
        merge,
        told,
    )


class _Sentences:
    """Fills in each sentence again from the released cells, or else falls back on its next wording."""

    def __init__(self, tables: Mapping[str, ReleasedTable], restricted: bool, names: Mapping[str, str]) -> None:
        self._tables, self._restricted, self._names = tables, restricted, names
        self.reworded = False

    def __call__(self, statement: Statement | None) -> Statement | None:
        while statement and not self._may_leave(statement):
            statement, self.reworded = statement.instead, True
        return statement and Statement.public(statement.with_names(self._names).filled(self._value).text)

    def _may_leave(self, statement: Statement) -> bool:
        return not self._restricted if statement.template is None else all(map(self._is_intact, statement.cells))

    def _is_intact(self, cell: Cell) -> bool:
        if (table := self._tables.get(cell.table)) is None:
            return False
        intact = (name in table.hidden and not table.hidden[name][cell.row] for name in cell.columns)
        return bool(table.kept[cell.row]) and all(intact)

    def _value(self, cell: Cell, column: str) -> object:
        table = self._tables[cell.table]
        return table.table.frame[column].iloc[int(table.kept[: cell.row].sum())]


def _released(result: Result, tables: Mapping[str, ReleasedTable], cleared: _Sentences, drawn: set[str]) -> Result:
    """Its tables and sentences. It is built afresh, so that nothing comes along unasked."""
    unsaid = Statement.public("The details rest on withheld values, and are not shown.")
    notes = (replace(group, statements=tuple(filter(None, map(cleared, group.statements)))) for group in result.notes)
    return replace(
        Result.of_tables([one.table for one in tables.values()]),
        title=result.title,
        headline=cleared(result.headline)
        or Statement.public("The main finding rests on withheld values, and is not shown."),
        findings=tuple(filter(None, map(cleared, result.findings))),
        checks=tuple(
            replace(one, statement=cleared(one.statement) or unsaid, chart=one.chart if one.chart in drawn else None)
            for one in result.checks
        ),
        notes=tuple(group for group in notes if group.statements),
        simulated=result.simulated,
        ledger=Ledger(),
    )


def _provenance(
    result: Result, tables: Mapping[str, ReleasedTable], profile: str, restricted: bool, checksums: bool
) -> Provenance:
    shown = {label for one in tables.values() for label in labels_in(one.table)} if restricted else set()
    # The screen's tables have labels that those for a release may never have had.
    lost = {label for table in result.tables if restricted and not table.about_people for label in labels_in(table)}
    settings = released_settings(result.provenance.settings, shown, lost - shown, restricted)
    inputs = ((PureWindowsPath(name).name, digest if checksums else "") for name, digest in result.provenance.inputs)
    return Provenance(dict(result.provenance.versions), tuple(inputs), settings | {"export": {"disclosure": profile}})


def _release_draws(draws: Draws, result: Result, rules: Rules) -> Draws:
    basis = Basis(draws.counts, result)
    hide = basis.any_direct(rules.withheld) | (basis.undeclared & rules.restricted.any())
    values = np.where(hide, np.nan, draws.values) if hide.any() else draws.values
    return replace(draws, values=values, counts=[PUBLIC] * len(draws.strata))


def _people(result: Result, rules: Rules, shown: np.ndarray) -> str:
    """The fewest behind any of its models. One that the tables do not give is told only by its power of ten."""
    entries = [entry for entry in result.people if rules.restricted[entry]]
    if not entries:
        return ""
    fewest = min(entries, key=result.ledger.true.__getitem__)
    if rules.small[fewest]:
        return "withheld"
    if shown[fewest] and rules.told[fewest]:
        return f"{rules.told[fewest]:.0f}"
    power = 10 ** int(np.log10(max(result.ledger.true[fewest] / 2, 1)))
    return f"over {max(power, rules.profile.largest_small)}"


def _best_merge(result: Result, lost: Floats, profile: Profile) -> Offer | None:
    """`lost` is what a reader loses with each small entry."""
    true, best, most = np.array(result.ledger.true), None, 0.0
    for merge in result.merges:
        joined = np.array(merge.joined)
        freed = lost[joined[true[joined].sum(axis=1) > profile.largest_small]]
        if freed.sum() > most:
            title = f"{merge.offer.title}, for {counted(int(np.count_nonzero(freed)), 'small count')} fewer"
            best, most = replace(merge.offer, title=title), freed.sum()
    return best
