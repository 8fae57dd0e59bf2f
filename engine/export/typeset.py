"""Pages from Typst: the report, and each figure's drawing as a PDF or an image.

Typst releases the GIL, and embeds a font in a PDF some fifty times faster than matplotlib does.
"""

import io
import re
import struct
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import matplotlib
import typst
from PIL import Image, PngImagePlugin

TEMPLATES = resources.files("obverse.resources") / "report"
_PNG_HEADER = 33


@cache
def _fonts(of_system: bool) -> typst.Fonts:
    return typst.Fonts(of_system, False, [Path(matplotlib.get_data_path(), "fonts", "ttf")])


def typeset(template: str, content: str, any_font: bool = False, **output: Any) -> bytes:
    """The content arrives as data, so that nothing a user wrote is read as markup."""
    # Searching the system's fonts is slow, and only scripts beyond Latin, Greek and Cyrillic need them.
    fonts = _fonts(any_font or bool(re.search("[\u0530-\u1dff\u2e80-\U0010ffff]", content)))
    page = typst.compile(
        (TEMPLATES / template).read_bytes(), font_paths=fonts, sys_inputs={"content": content}, **output
    )
    assert isinstance(page, bytes)
    return page


def convert(svg: str, kind: str, dpi: float, any_font: bool = False) -> bytes:
    """`kind` is png, pdf, svg or tiff."""
    if kind == "svg":
        return svg.encode()
    if kind == "pdf":
        return typeset("figure.typ", svg, any_font)
    png, file = typeset("figure.typ", svg, any_font, format="png", ppi=dpi), io.BytesIO()
    if kind == "tiff":
        Image.open(io.BytesIO(png)).convert("RGB").save(file, "tiff", compression="tiff_lzw", dpi=(dpi, dpi))
        return file.getvalue()
    # Journals read the resolution from the file, and Typst states none.
    per_metre = round(dpi / 0.0254)
    PngImagePlugin.putchunk(file, b"pHYs", struct.pack(">IIB", per_metre, per_metre, 1))
    return png[:_PNG_HEADER] + file.getvalue() + png[_PNG_HEADER:]
