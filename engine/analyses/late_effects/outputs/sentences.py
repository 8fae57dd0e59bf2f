"""A late-effects result in words: its finding, its checks, what it assumes, and its methods."""

import re

import pandas as pd

from obverse.engine.analyses.late_effects.inputs.persons import UNSURE
from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.model.search import PUBLISHED_LIMIT
from obverse.engine.analyses.late_effects.outputs.links import RETEST_LIMIT, RETESTS, TOO_WEAK, Links
from obverse.engine.base.versions import version
from obverse.engine.base.wording import counted, figure, listed
from obverse.engine.results.phrases import Label, Phrase, joined
from obverse.engine.results.references import with_references
from obverse.engine.results.result import Check, Notes
from obverse.engine.results.statements import Cell, Statement

ASSUMPTIONS = (
    "Links are hypotheses. Unrecorded causes, dose and screening aimed at the exposed are not accounted for.",
    "Protective effects are not sought. Death ends follow-up, so rates are not risks.",
    "An exposure that was explained away may only overlap another one; that does not show it to be safe.",
    "Age and era still vary within their bands. Narrow the bands to see whether a link depends on that.",
    "The rate of false links has been measured in simulation, not proved.",
)


def headline(links: Links, frame: pd.DataFrame) -> Statement:
    prepared = links.prepared
    searched = f"{counted(len(prepared.exposed.names), 'exposure')} and {counted(links.found.outcomes, 'outcome')}"
    if not links.found.links:
        return Statement.public(f"No link stands out among {searched}. That does not rule out rare or weak ones.")
    found = Statement.public(f"{counted(len(links.found.links), 'link')} found among {searched}.")
    if not links.all:
        return found
    first, label = links.all[0], (Cell("links", 0, "exposure"), Cell("links", 0, "alternatives"))
    causes = joined(" or ", *(Label(prepared.cause_name(one)) for one in (first.cause, *first.alternatives)))
    which = "The clearest" if links.all is links.found.links else "One of the clearest"
    named = Phrase(f"{found.text} {which} runs from ", causes, " to ", Label(prepared.outcome_name(first.code)))
    return Statement.of(
        "{named}: {observed} of its {cases} were exposed, where {expected} would be expected.",
        label,
        Statement.of("{named}.", label, found, named=named),
        named=named,
        observed=Cell("links", 0, "observed"),
        cases=Cell("links", 0, "cases", lambda cases: counted(cases, "case")),
        expected=Cell("links", 0, "expected", figure),
    )


def checks(links: Links, frame: pd.DataFrame) -> list[Check]:
    prepared, settings, found = links.prepared, links.prepared.settings, []
    if prepared.published:
        text = (
            "The published test adjusts for nothing and credits each group with an extra event, so expect false links."
        )
        found.append(Check("Test", "caution", Statement.public(text)))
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
    concerns = []
    if prepared.records.sex_unread:
        concerns.append("Codes of one sex were counted in everyone. Recode the sexes as Female and Male.")
    cancers = settings.events.code_system == "icd10" and any(re.fullmatch(r"C\d.", code) for code in frame["code"])
    if cancers and not (settings.codes.excluded or settings.persons.primary):
        concerns.append("Some linked codes are cancers, which may be relapses. No code has been excluded as one.")
    if concerns:
        found.append(Check("Codes", "caution", Statement.public(" ".join(concerns))))
    return found


def notes(prepared: Prepared) -> tuple[Notes, ...]:
    credit = prepared.settings.persons.credit
    sources = [Notes("Sources", (Statement.public(credit),))] if credit else []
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
        "differences are Mantel-Haenszel estimates, not conditioned on other exposures."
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
    said.append(
        "Exposures counted unless dated after entry. The first record of a code during follow-up was its event."
    )
    if settings.events.code_system == "icd10":
        said.append("Codes were three-character ICD-10 categories.")
    if settings.codes.excluded:
        said.append(f"We excluded {listed(settings.codes.excluded, 40)}.")
    if settings.persons.primary:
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
        f"Links with p < {PUBLISHED_LIMIT:g} were reported."
        if prepared.published
        else f"False discoveries were held to {rules.false_discovery * 100:g}% over all pairs (Benjamini and "
        "Hochberg 1995).",
        f"Each link was retested at {RETEST_LIMIT:g}, where the data allowed, without people who had the code before "
        "the index date, without those who had it 0.5 to 5 years after it and before entry, and without outpatient "
        "records.",
    ]
    if people.died is not None:
        said.append("Mortality was estimated by Kaplan-Meier from entry.")
    said.append(
        f"Intervals are at {settings.level * 100:g}%. We used Obverse {version('obverse')} with seed {settings.seed}."
    )
    return said
