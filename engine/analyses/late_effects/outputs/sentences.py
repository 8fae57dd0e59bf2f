"""A late-effects result in words: its finding, its checks, what it assumes, and its methods."""

import re

import pandas as pd

from obverse.engine.analyses.late_effects.inputs import span
from obverse.engine.analyses.late_effects.inputs.causes import FIRST_CANCER, INDEX_BAND
from obverse.engine.analyses.late_effects.inputs.codes.icd9 import UNMAPPED
from obverse.engine.analyses.late_effects.inputs.persons import UNSURE
from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.model.search import PUBLISHED_LIMIT
from obverse.engine.analyses.late_effects.model.selection import MATTERS_BELOW
from obverse.engine.analyses.late_effects.outputs.links import (
    RATIO,
    RETEST_LIMIT,
    RETESTS,
    TOO_WEAK,
    Links,
    ratio_with_limits,
)
from obverse.engine.base.versions import version
from obverse.engine.base.wording import counted, listed, quoted
from obverse.engine.results.phrases import Label, Phrase, joined
from obverse.engine.results.references import with_references
from obverse.engine.results.result import Check, Notes
from obverse.engine.results.statements import Cell, Statement

ASSUMPTIONS = (
    "Links are hypotheses. Unrecorded causes and screening aimed at the exposed are not accounted for.",
    "Protective effects are not sought. Death ends follow-up, so rates are not risks.",
    "An exposure that was explained away may only overlap another one; that does not show it to be safe.",
    "Age and era still vary within their bands. Narrow the bands to see whether a link depends on that.",
    "The rate of false links has been measured in simulation, not proved.",
)


def headline(links: Links, frame: pd.DataFrame) -> Statement:
    prepared, exposed = links.prepared, links.prepared.exposed
    causes = [counted(exposed.exposures, "exposure"), *(factor.name for factor in exposed.factors if factor.labels)]
    searched = listed([*causes, counted(links.found.outcomes, "outcome")], 20)
    if not links.found.links:
        return Statement.public(f"No link stands out among {searched}. That does not rule out rare or weak ones.")
    caveat = "" if _has_first_cancers(prepared) else " Links are not adjusted for the first cancer."
    found = f"{counted(len(links.found.links), 'link')} found among {searched}."
    if not links.all:
        return Statement.public(found + caveat)
    # The question is about treatments, so one of those is quoted if there is any.
    row, first = next(
        ((row, one) for row, one in enumerate(links.all) if one.cause not in exposed.factor_of), (0, links.all[0])
    )
    label = Cell("links", row, "exposure"), Cell("links", row, "alternatives")
    rivals = joined(" or ", *(Label(prepared.cause_name(one)) for one in (first.cause, *first.alternatives)))
    which = ("The clearest" if links.all is links.found.links else "One of the clearest") + " from an exposure" * bool(
        row
    )
    named = Phrase(f"{found} {which} runs from ", rivals, " to ", Label(prepared.outcome_name(first.code)))
    bare = Statement.of("{named}." + caveat, label, Statement.public(found + caveat), named=named)
    ratio = Cell("links", row, RATIO, ratio_with_limits)
    sized = Statement.of("{named}, with a rate ratio of {ratio}." + caveat, label, bare, named=named, ratio=ratio)
    return Statement.of(
        "{named}, with a rate ratio of {ratio}: {observed} of its {cases} were exposed." + caveat,
        label,
        sized,
        named=named,
        ratio=ratio,
        observed=Cell("links", row, "observed"),
        cases=Cell("links", row, "cases", lambda cases: counted(cases, "case")),
    )


def _has_first_cancers(prepared: Prepared) -> bool:
    return any(factor.name == FIRST_CANCER for factor in prepared.exposed.factors)


def checks(links: Links, frame: pd.DataFrame) -> list[Check]:
    prepared, settings, found = links.prepared, links.prepared.settings, []
    if prepared.published:
        text = (
            "The published test adjusts for nothing and credits each group with an extra event, so expect false links."
        )
        found.append(Check("Test", "caution", Statement.public(text)))
    if settings.revision == 1:
        text = (
            "By 'revision = 1', codes are not checked, and links are not adjusted for the first cancer or its period."
        )
        found.append(Check("Revision", "fail", Statement.public(text)))
    if links.all:
        failing, weak = (int((frame[list(RETESTS)] == word).any(axis=1).sum()) for word in ("fails", TOO_WEAK))
        of_all = f"of {counted(len(frame), 'link')}"
        said = []
        if failing:
            said.append(f"{failing:,} {of_all} did not hold at {RETEST_LIMIT:g} in every validation check.")
        if weak:
            said.append(f"{weak:,} {of_all} had p above {RETEST_LIMIT:g} to begin with, too weak to retest.")
        text = " ".join(said) or "Every link held in each validation check that the data allow."
        found.append(Check("Validation", "caution" if said else "pass", Statement.public(text)))
        rough = len({link.code for link in links.all if link.approximate})
        text = f"For {counted(rough, 'outcome')}, causes were removed one by one, as no exact explanation was found."
        text = text if rough else "For each linked outcome, the search among its candidate causes was complete."
        found.append(Check("Search", "caution" if rough else "pass", Statement.public(text)))
    if unused := prepared.unused_confounders:
        text = (
            f"Links are not adjusted for {quoted(unused)}, which the persons' table has. If that decides treatment, "
            "some may be false. Name it in 'persons.primary' or 'persons.covariates'."
        )
        found.append(Check("Confounders", "caution", Statement.public(text)))
    if (gap := prepared.records.unrecorded) and not prepared.records.row_flow.data.accepts(span.NAME):
        text = f"{gap.words} If so, set {quoted(gap.changes)}."
        found.append(Check("Coverage", "caution", Statement.public(text)))
    concerns = []
    if prepared.records.sex_unread:
        concerns.append("Codes of one sex were counted in everyone. Recode the sexes as Female and Male.")
    if any(code.startswith(UNMAPPED) for code in prepared.records.codes):
        concerns.append(
            "Some ICD-9 codes fit no single ICD-10 category, and are outcomes of their own. To merge them, add a "
            "mapping or name them in 'codes.groups'."
        )
    cancers = prepared.records.systems != {"other"} and any(re.match(r"C\d.\b", code) for code in frame["code"])
    if cancers and not (settings.codes.excluded or len(prepared.people.primary.categories)):
        concerns.append("Some linked codes are cancers, which may be relapses. No code has been excluded as one.")
    if concerns:
        found.append(Check("Codes", "caution", Statement.public(" ".join(concerns))))
    return found


def notes(prepared: Prepared) -> tuple[Notes, ...]:
    credits = [
        source.credit
        for source in (prepared.settings.persons, prepared.settings.population)
        if source and source.credit
    ]
    sources = [Notes("Sources", tuple(map(Statement.public, credits)))] if credits else []
    return (
        *sources,
        Notes("Assumptions", tuple(map(Statement.public, ASSUMPTIONS))),
        *with_references(_methods(prepared)),
    )


def _methods(prepared: Prepared) -> list[str]:
    settings, rules, people = prepared.settings, prepared.settings.search, prepared.people
    covered = [
        f"{name} from {own.start or 'the start'} to {own.end or 'the end'}" for name, own in settings.coverage.items()
    ]
    test = (
        "Exposed and unexposed survivors were compared by the posterior of their rate difference under flat priors."
        if prepared.published
        else f"Exposed and unexposed survivors were compared by a one-sided exact mid-p test within strata of sex, "
        f"{rules.age_band}-year attained age, {rules.calendar_band}-year calendar period and time since entry. Rate "
        "ratios and differences are Mantel-Haenszel estimates (Greenland and Robins 1985). Only the ratios are "
        "conditioned on the outcome's other causes."
    )
    or_later = ", or when the registers did if later" if covered or settings.study_start else ""
    or_study_end = f" or on {settings.study_end}" if settings.study_end else ""
    said = [
        "We searched for links from exposures to later diagnoses, after Holst et al. 2022. Follow-up began "
        f"{settings.landmark_years:g} years after the index date{or_later}, and ended with each person's own end "
        f"date{or_study_end}."
    ]
    if covered:
        said.append(f"The registers covered: {listed(covered, 12)}.")
    later = settings.exposures.after_entry == "count" and settings.revision > 1
    said.append(
        (
            "An exposure after entry counted from its date plus the landmark."
            if later
            else "Exposures after entry were ignored."
        )
        + " The first record of an outcome during follow-up was its event."
    )
    if prepared.records.systems != {"other"}:
        level = {"category": "three-character ICD-10 categories"}.get(
            settings.codes.level, f"ICD-10 {settings.codes.level}s"
        )
        said.append(f"Outcomes were {level}.")
    if prepared.records.systems & {"icd9", "both"}:
        said.append("ICD-9 codes were translated by the General Equivalence Mappings of the US CMS.")
    if settings.mapping:
        said.append("Codes in the study's own mapping were translated by it.")
    said += [f"'{name}' gathered {listed(codes, 40)}." for name, codes in settings.codes.groups.items()]
    if settings.codes.excluded:
        said.append(f"We excluded {listed(settings.codes.excluded, 40)}.")
    if len(people.primary.categories):
        said.append("People were not at risk of their own first cancer, whose records were taken for relapses.")
    if UNSURE in people.row_flow.reasons:
        said.append("Survivors with an unknown exposure were left out.")
    if len(prepared.exposed.unsure):
        said.append("Unknown exposures were taken to be absent.")
    said += [
        test,
        f"Candidates had p < {rules.alpha:g} and at least {counted(rules.fewest_events, 'exposed event')}. For each "
        "outcome we kept every smallest set of candidates whose members were each significant given the rest, and "
        "given which no other was.",
        *_adjustment(prepared),
        f"Links with p < {PUBLISHED_LIMIT:g} were reported."
        if prepared.published
        else f"False discoveries were held to {rules.false_discovery * 100:g}% over all pairs (Benjamini and "
        f"Hochberg 1995){', for exposures and for other causes apart' * bool(prepared.exposed.factor_of)}.",
        f"Each link was retested at {RETEST_LIMIT:g}, where the data allowed, without people who had the code before "
        "the index date, without those who had it 0.5 to 5 years after it and before entry, and without outpatient "
        "records.",
    ]
    if prepared.exposed.doses:
        said.append("Trends in dose were tested among the exposed, with each band's median as its score.")
    if len(people) > people.survivors or prepared.population:
        sampled = ", which allow for chance in the controls' rates (Silcocks 1994)" * (len(people) > people.survivors)
        said.append(f"Standardised ratios have exact limits{sampled}.")
    said.append("The burden is the mean cumulative count (Dong et al. 2015), with errors after Ghosh and Lin 2000.")
    if people.died is not None:
        said.append("Mortality was estimated by Kaplan-Meier from entry.")
    said.append(
        f"Intervals are at {settings.level * 100:g}%. We used Obverse {version('obverse')} with seed {settings.seed}."
    )
    return said


def _adjustment(prepared: Prepared) -> list[str]:
    stated = [factor.name for factor in prepared.exposed.factors if factor.labels]
    said = [f"Each level of {listed(stated, 20)} was a candidate too."] if stated else []
    if prepared.exposed.factors and not prepared.published:
        said.append(
            f"Where rates still differed (p < {MATTERS_BELOW:g}) by {'any of those, or by ' * bool(stated)}"
            f"{INDEX_BAND}-year period or age of diagnosis with a change in some ratio, the sets were chosen again "
            "within its levels."
        )
    return said
