"""The report as a Word document, from the same plain data as its other formats."""

import io
import re
from collections.abc import Mapping
from typing import Any

import docx
import numpy as np
from docx.document import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement
from docx.shared import Mm, Pt, RGBColor

from obverse.engine.export.typeset import convert
from obverse.engine.figures.lettering import text_width

WIDTH_MM, PADDING_MM, DPI = 170, 4.2, 300
EM_MM, LETTER_MM = 0.42, 0.24
"""For each point of a font's size, in bold and in the widest font that may stand in for the document's."""
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def word_document(content: Mapping[str, Any]) -> bytes:
    """Every text is set as text, so none is read as markup or a field."""
    document, file = docx.Document(), io.BytesIO()
    page, about = document.sections[0], document.core_properties
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    about.title, about.author, about.last_modified_by, about.comments = _plain(content["title"])[:255], "", "", ""
    for name, size in (("Normal", 10), ("Caption", 9)):
        font = document.styles[name].font
        font.size, font.color.rgb = Pt(size), RGBColor(0, 0, 0)
    document.add_heading(_plain(content["title"]), 0)
    if content["simulated"]:
        document.add_paragraph().add_run(content["simulated"]).bold = True
        page.footer.paragraphs[0].text = content["simulated"]
    for section in content["sections"]:
        document.add_heading(_plain(section["heading"]), 1)
        for block in section["blocks"]:
            {"figure": _figure, "table": _table}.get(block["kind"], _paragraph)(document, block)
    document.save(file)
    return file.getvalue()


def _plain(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def _paragraph(document: Document, block: Mapping[str, Any]) -> None:
    run = document.add_paragraph().add_run(_plain(block["text"]))
    run.bold, run.font.size = block["kind"] == "lead", Pt(8) if block["kind"] == "small" else None


def _figure(document: Document, block: Mapping[str, Any]) -> None:
    document.add_picture(io.BytesIO(convert(block["svg"], "png", DPI)), Mm(WIDTH_MM))
    document.paragraphs[-1].paragraph_format.keep_with_next = True
    document.add_paragraph(_plain(f"{block['title']} {block['caption']}"), "Caption")


def _table(document: Document, block: Mapping[str, Any]) -> None:
    if block["title"]:
        document.add_paragraph(_plain(block["title"]), "Caption").paragraph_format.keep_with_next = True
    table, widths = document.add_table(0, len(block["headings"]), "Light Shading"), block["widths"]
    # Journals want rules and no stripes. Word reads the attribute, and other programs the older bit mask.
    table._tbl.tblPr.find(qn("w:tblLook")).attrib.update({qn("w:noHBand"): "1", qn("w:val"): "0620"})
    # No word or number may break, so each column first gets room for its longest.
    words = zip(block["headings"], *block["rows"], strict=True)
    needed = np.array([max(map(text_width, " ".join(texts).split() or [" "])) for texts in words]) * EM_MM
    size = float(np.clip((WIDTH_MM - PADDING_MM * len(needed)) / needed.sum(), 5, 8) * 2 // 1 / 2)
    least, wanted = needed * size + PADDING_MM, np.maximum(np.subtract(widths, 3) * LETTER_MM - needed, 0.02)
    table.autofit = False
    for column, width in zip(
        table.columns, least + max(WIDTH_MM - least.sum(), 0) * wanted / wanted.sum(), strict=True
    ):
        column.width = Mm(width)
    for number, texts in enumerate([block["headings"], *block["rows"]]):
        row = table.add_row()
        row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))  # over two pages
        for cell, text, numeric in zip(row.cells, texts, block["numeric"], strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if numeric else None
            run = paragraph.add_run(_plain(text) or " ")  # an empty cell would take the height of the body's type
            run.font.size, run.bold = Pt(size), not number
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # it repeats on each page
    _paragraph(document, {"kind": "small", "text": block["caption"]})
