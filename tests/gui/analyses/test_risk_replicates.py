from obverse.gui.analyses.risk.pages import ReplicatesField
from obverse.gui.session.document import Document
from support.small_risk import SmallStudy, small_cases


def test_160_replicates_are_chosen_and_cleared_as_one(qtbot, tmp_path):
    names = [f"REPWTP{number}" for number in range(1, 161)]
    rows = small_cases(60).to_csv(index=False, header=False).splitlines()
    survey = "\n".join([",".join(["age,sex,marital,hpv,PERWT", *names]), *(row + ",10" * 161 for row in rows)])
    source = {"file": "survey.csv", "exposure": "hpv", "exposed": ["P"], "unexposed": ["N"]}
    study = SmallStudy(tmp_path, {"prevalence": source | {"design": {"weight": "PERWT"}}}, prevalence=survey)
    document = Document(study.values, study.folder)
    field = ReplicatesField(document)
    qtbot.addWidget(field)
    qtbot.waitUntil(lambda: field.choice.count() == 2)
    assert field.choice.itemText(1) == "REPWTP1 to REPWTP160 (160)"

    field.choice.setCurrentIndex(1)
    field.choice.activated.emit(1)
    assert document.get("prevalence.design.replicates") == names
    document.update({"prevalence.design.method": "SDR"})
    qtbot.waitUntil(lambda: document.prepared is not None)

    field.choice.setCurrentIndex(0)
    field.choice.activated.emit(0)
    assert document.get("prevalence.design") == {"weight": "PERWT"}
