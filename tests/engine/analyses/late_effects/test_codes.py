"""Codes are checked against their system, mapped, and gathered into outcomes."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, run_study
from obverse.engine.analyses.late_effects.inputs.codes import icd9, icd10
from obverse.engine.analyses.late_effects.inputs.codes.lists import among
from obverse.engine.analyses.late_effects.inputs.codes.systems import Reader
from support.late_effects.small_cohort import EVENTS, IDS, PERSONS, counted, diagnoses, links, run, study
from support.questions import answered, prepared, question

EARLY = (EVENTS["date"] < "1997").to_numpy()
OTHERS = diagnoses(0.9, "J18.9")


def outcomes(own):
    return prepared(own).records.codes


def test_codes_are_cut_and_split():
    cells = {"c50.9": "C50", "DI219": "I21", "D50": "D50", "I10; E119": "I10 E11", "D51 Low B12": "D51"}
    cells |= dict.fromkeys(["E11+I10", "E11 & I10", "E11 and I10", "E11.9 Diabetes; I10 Hypertension"], "E11 I10")
    cells |= dict.fromkeys(["(E11)", "E11_9", "ICD10:E11", "ICD-10 E11.9", "E11 B12 low, B12 given", "E11;"], "E11")
    cells |= dict.fromkeys(["A39.0+G01*", "A39.0† G01* Meningitis", "A39.0 Infection, G01.0 Meningitis"], "A39 G01")
    listed = ["J45, I50, NA", "J45, I50 Heart failure", "J45 Asthma, I50 Heart failure", "J45 - Asthma / I50 - HF"]
    cells |= dict.fromkeys(listed, "J45 I50") | dict.fromkeys(
        ["S22 T12 fracture", "S22.0, T12 fracture", "S22.0 Vertebra, T12 level", "S22 Fracture of T11, T12"], "S22"
    )
    assert {cell: " ".join(Reader()(cell, "icd10")[0]) for cell in cells} == cells


def test_every_code_of_who_and_of_the_clinical_modification_is_accepted():
    import simple_icd_10

    american = [line.split()[0] for line in icd9.packaged("ICD_10_CM_2024_release/icd10cm-codes-2024.txt")]
    codes = [*american, *filter(simple_icd_10.is_category_or_subcategory, simple_icd_10.get_all_codes(False))]
    dotted = [f"{code[:3]}.{code[3:]}" for code in codes]
    assert len(codes) > 80_000
    assert [code for code in (*codes, *dotted) if icd10.category(code) != code[:3]] == []


@pytest.mark.parametrize(
    "code", ["V5811", "V58.11", "E8497", "E849.7", "4019", "L01XA01", "N02BE", "C09A", "J9000", "1749"]
)
def test_what_is_not_icd10_is_not_cut_to_fit(code):
    assert Reader()(code, "icd10") == ([], [code])


def test_icd9_is_mapped_where_one_category_answers_to_it():
    wanted = dict.fromkeys(["428", "428.0", "4280", "428.22", "428A", "ICD9: 428.9 Heart failure"], "I50")
    wanted |= {
        "V5811": "Z51",
        "V58.11": "Z51",
        "8.45": "A04",
        "0389": "A41",
        "389": "H90",
        "244.0": "E89",
        "244.9": "E03",
    }
    wanted |= {"250.01": "E10", "250.00": "E11", "250": "ICD-9 250", "425.4": "I42", "2532": "E23"}
    assert {code: Reader()(code, "icd9")[0][0] for code in wanted} == wanted
    assert [Reader()(code, "both") for code in ("E89.0", "E890", "V58.11")] == [
        (["E89"], []),
        ([], ["E890"]),
        (["Z51"], []),
    ]


@pytest.mark.parametrize("cell", ["428.0, I50.9", "I50.22; 428.22", "4280 I509"])
def test_a_diagnosis_in_both_systems_is_one(tmp_path, cell):
    assert links(run(tmp_path, events=EVENTS.assign(code=np.where(EARLY, cell, "I50.9")))) == counted()


def test_a_change_of_system_is_a_question_whose_answer_loses_no_case(tmp_path):
    own = study(tmp_path, events=EVENTS.assign(code=np.where(EARLY, "4280", "I509")))
    for title in ("They are ICD-9 until 199", "ICD-9 and ICD-10 are mixed"):
        assert links(run_study(answered(own, "'4280' are never cut", title))) == counted()
    left = run_study(answered(own, "never cut", "Leave them out"))
    assert links(left) == counted(np.isin(IDS, EVENTS["id"][~EARLY]))


def test_a_column_may_give_the_version(tmp_path):
    events = EVENTS.assign(code=np.where(EARLY, "4280", "I509"), version=np.where(EARLY, "ICD9CM", "10"))
    assert links(run(tmp_path, events=events, events__version="version")) == counted()


def test_a_register_of_drugs_keeps_its_codes(tmp_path):
    drugs = diagnoses(0.2, "L01XA01").assign(register="drugs")
    events = pd.concat([EVENTS.assign(register="hospital"), drugs, drugs.head(3).assign(code="L01")])
    own = answered(study(tmp_path, events=events, events__source="register"), "L01XA01", "'drugs' is in another")
    assert outcomes(own) == ("I50", "L01 (not ICD)", "L01XA01")


def test_a_few_strays_are_set_aside_and_counted_unless_they_fill_a_year(tmp_path):
    result = run(tmp_path, events=pd.concat([EVENTS, OTHERS, OTHERS.head(6).assign(code="V5811")]))
    assert (
        links(result) == counted() and (result["set_aside"]["problem"] == "A code that is not in its system").sum() == 6
    )
    first_year = OTHERS.head(6).assign(code="4019", date=pd.Timestamp("1990-06-01"))
    question(study(tmp_path, events=pd.concat([EVENTS, OTHERS, first_year])), "never cut")


def test_beside_icd9_a_code_that_fits_both_is_not_taken_for_icd10(tmp_path):
    events = pd.concat([EVENTS, OTHERS.assign(code=np.resize(["4019", "V581"], len(OTHERS)))])
    assert outcomes(answered(study(tmp_path, events=events), "never cut", "Leave them out")) == ("I50",)


def test_a_national_edition_and_words_are_kept(tmp_path):
    own = study(tmp_path, events=EVENTS.assign(code="I1090"))
    assert outcomes(answered(own, "I1090", "They are a national edition")) == ("I10",)
    assert outcomes(study(tmp_path, events=EVENTS.assign(code="Heart failure"))) == ("Heart failure",)
    recoded = study(tmp_path, events=pd.concat([EVENTS, OTHERS]), events__recode={"code": {"Chest": ["J18.9"]}})
    assert outcomes(recoded) == ("Chest", "I50")


def test_the_users_mapping_comes_first(tmp_path):
    pd.DataFrame({"from": ["427.0", "250"], "to": ["I50.0", "Diabetes"]}).to_csv(tmp_path / "map.csv", index=False)
    events = pd.concat([EVENTS.assign(code=np.where(EARLY, "42700", "I50")), OTHERS.assign(code="250.01")])
    mapping = {"file": "map.csv", "code": "from", "to": "to"}
    assert outcomes(study(tmp_path, events=events, mapping=mapping, events__code_system="both")) == ("Diabetes", "I50")


@pytest.mark.parametrize(
    ("codes", "name", "title"),
    [
        ({"level": "block"}, "I30-I52", "Other forms of heart disease"),
        ({"level": "chapter"}, "I00-I99", "Diseases of the circulatory system"),
        ({"groups": {"Heart": ["I42", "I50-I52"]}}, "Heart", ""),
    ],
)
def test_a_person_counts_once_in_a_group(tmp_path, codes, name, title):
    again = EVENTS.assign(code="I42", date=EVENTS["date"] + pd.Timedelta(days=30))
    result = run(tmp_path, events=pd.concat([EVENTS, again]), codes=codes)
    assert links(result) == [["RT", name, *counted()[0][2:]]] and result["links"]["title"][0] == title
    assert result["links"]["rate_ratio"][0] == run(tmp_path)["links"]["rate_ratio"][0]


def test_lists_take_ranges():
    ten, other = frozenset(["icd10"]), frozenset(["other"])
    assert among(["C76", "C77", "C79", "Z85"], ["c77-79, Z85"], ten, "").tolist() == [False, True, True, True]
    assert among(["196.1", "1961", "relapse"], ["196-198", "Relapse"], other, "").tolist() == [True, False, True]
    with pytest.raises(InputError, match="write '196-198' in ICD-10"):
        among(["C77"], ["196-198"], frozenset(["icd9"]), "")


@pytest.mark.parametrize(("code", "sex"), [("E28", "F"), ("F53", "F"), ("R87", "F"), ("E29", "M"), ("R86", "M")])
def test_codes_of_one_sex(tmp_path, code, sex):
    assert (
        links(run(tmp_path, events=EVENTS.assign(code=code)))[0][2:]
        == counted((PERSONS["sex"] == sex).to_numpy())[0][2:]
    )


def test_every_malignant_icd9_code_is_a_cancer_at_any_depth():
    lines = icd9.packaged("ICD_9_CM_v32_master_descriptions/CMS32_DESC_LONG_DX.txt")
    leaves = [
        line.split()[0] for line in lines if "140" <= line[:3] <= "208" and line[:3] not in ("173", "196", "197", "198")
    ]
    codes = sorted({code[:length] for code in leaves for length in (3, 4, 5)})
    cancers = among(list(map(icd9.as_icd10, codes)), icd10.CANCERS, frozenset(["icd9"]), "")
    # ICD-10 counts chronic erythraemia as polycythaemia vera.
    assert [code for code, own in zip(codes, cancers, strict=True) if not own and not code.startswith("2071")] == []
    assert {icd9.as_icd10(code) for code in codes if code.startswith("172")} == {"C43"}


def test_an_unmapped_code_joins_the_group_that_holds_its_categories(tmp_path):
    own = study(tmp_path, events=EVENTS.assign(code="250"), events__code_system="icd9")
    assert outcomes(own.changed({"codes.level": "block"})) == ("E10-E14",)
    assert outcomes(own.changed({"codes.groups": {"Diabetes": ["E10-E14"]}})) == ("Diabetes",)


def test_a_first_cancer_in_icd9_has_its_relapses_in_icd10(tmp_path):
    persons = PERSONS.assign(first=np.where(IDS % 2, "204.0", "1919"))
    events = pd.concat([EVENTS, OTHERS[OTHERS["id"] % 2 == 1].assign(code="C91.0")])
    assert links(run(tmp_path, persons=persons, events=events, persons__primary="first")) == counted()
