"""The steps of the late-effects analysis: prepare, fit, summarise."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from obverse.engine.analyses.late_effects.inputs.prepare import OF_PEOPLE, Prepared, prepare
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts, rows_part
from obverse.engine.analyses.late_effects.model.search import SearchResult, search
from obverse.engine.analyses.late_effects.model.selection import Link, Rejected
from obverse.engine.analyses.late_effects.outputs import sentences
from obverse.engine.analyses.late_effects.outputs.cohort.burden import Burden, burden, burden_part
from obverse.engine.analyses.late_effects.outputs.cohort.care import Resampled, care_part, resampled_visits
from obverse.engine.analyses.late_effects.outputs.cohort.description import cohort_part
from obverse.engine.analyses.late_effects.outputs.cohort.standardised import Compared, compare, standardised_part
from obverse.engine.analyses.late_effects.outputs.link_tables import links_part
from obverse.engine.analyses.late_effects.outputs.links import Links
from obverse.engine.analyses.late_effects.outputs.review import annotate
from obverse.engine.base.checksums import checksum
from obverse.engine.base.task import Task
from obverse.engine.results.ledger import PUBLIC, Ledger
from obverse.engine.results.provenance import describe
from obverse.engine.results.result import Kind, Result
from obverse.engine.results.summaries import Part
from obverse.engine.study.work import WorkFolder, pack_json, unpack_json

__all__ = ["annotate", "fit", "is_fitted", "prepare", "summarise"]


def _name(prepared: Prepared) -> str:
    people, exposed, records, settings = prepared.people, prepared.exposed, prepared.records, prepared.settings
    person, since = (np.concatenate([getattr(own, name) for own in exposed.members]) for name in ("who", "since"))
    cause = np.repeat(np.arange(len(exposed.members)), [len(own.who) for own in exposed.members])
    later = (since, prepared.registers.recoded, exposed.factor_of, *(factor.level for factor in exposed.factors))
    return "search-" + checksum(
        *(settings.method, settings.search, settings.landmark_years),
        *(people.survivors, np.asarray(people.sex.codes), tuple(people.sex.categories), people.birth, people.index),
        *(people.entry, people.exit, person, cause, prepared.registers.start, prepared.registers.end),
        *(
            prepared.registers.outpatient,
            records.only_in,
            records.first,
            records.person,
            records.day,
            records.outpatient,
        ),
        *(part for item in records.had_first.items() for part in item),
        *(later if settings.revision > 1 else ()),
    )


def is_fitted(prepared: Prepared, work: WorkFolder) -> bool:
    return work.has(_name(prepared))


def fit(prepared: Prepared, work: WorkFolder, task: Task) -> SearchResult:
    """Search for links from exposures to later diagnoses (after Holst et al. 2022), or reload a stored search.

    Parameters
    ----------
    prepared : Prepared
        The study, as read by `prepare`.
    work : WorkFolder
        Where the search is stored, and reused from.
    task : Task
        For progress and cancellation.

    Returns
    -------
    SearchResult
        The links, and the exposures that they explain away.
    """
    name = _name(prepared)
    if (stored := work.load(name)) is None:
        found = search(prepared, task)
        work.save(name, pack_json(asdict(found)))
        return found

    def with_tuples(values: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}

    plain = unpack_json(stored, object_hook=with_tuples)
    links, rejected = (Link(**one) for one in plain["links"]), (Rejected(**one) for one in plain["rejected"])
    return SearchResult(tuple(links), tuple(rejected), plain["outcomes"])


def summarise(prepared: Prepared, found: SearchResult, task: Task) -> Result:
    """Estimate each link's size, and compare the survivors as a whole with controls or a population.

    Parameters
    ----------
    prepared : Prepared
        The study, as read by `prepare`.
    found : SearchResult
        Its `fit`.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Result
        Tables, figures, checks and methods, before disclosure control. Its `calculator` is a `Links`.
    """
    task.report("Measuring the links")
    ledger = Ledger()
    resampled = resampled_visits(prepared, RegistryCounts(prepared, ledger), task)
    measured = Links(prepared, found), resampled, compare(prepared, task), burden(prepared)
    return annotate(_summarised(*measured, ledger, task), prepared.settings)


def _summarised(
    every: Links, resampled: Resampled, compared: list[Compared], counted: Burden | None, ledger: Ledger, task: Task
) -> Result:
    registry_counts = RegistryCounts(every.prepared, ledger)
    links = every.for_release(registry_counts) if ledger.stand_ins else every
    own = links_part(links, registry_counts)
    task.check()
    prepared, settings, frame = links.prepared, links.prepared.settings, own.tables[0].frame
    about = {
        "exposures": prepared.exposed.exposures,
        "outcomes": links.found.outcomes,
        "links": len(links.found.links),
        "method": settings.method,
    }
    summary = Part.summary(
        survivors=(prepared.people.survivors, Kind.COUNT, (registry_counts.survivors,)),
        **{name: (value, Kind.PUBLIC, PUBLIC) for name, value in about.items()},
    )
    checked = replace(own, checks=sentences.checks(links, frame))
    cohort = (
        cohort_part(prepared, registry_counts),
        standardised_part(prepared, compared, registry_counts),
        burden_part(prepared, counted, registry_counts),
        care_part(prepared, registry_counts, resampled),
    )
    whole = Part.join([checked, *cohort, rows_part(prepared, registry_counts), summary])
    simulated = any(source.simulated for key in (*OF_PEOPLE, "population") if (source := getattr(settings, key)))
    return whole.as_result(
        title=settings.title or "Late effects",
        headline=sentences.headline(links, frame),
        notes=sentences.notes(prepared),
        ledger=registry_counts.ledger,
        # Reviews leave with their links, under the same rules, and not as settings.
        provenance=describe(settings.model_copy(update={"review": ()}), prepared.data, ["numba"]),
        simulated="Simulated registry: these are not findings about real people." if simulated else "",
        calculator=links,
        people=(registry_counts.survivors,),
        again=partial(_summarised, every, resampled, compared, counted),
    )
