"""The manual's page of study keys, written from the settings themselves.

`python tests/support/study_keys.py > docs/study-keys.md` writes it again.
"""

import json
import typing
from collections.abc import Iterator

from pydantic.fields import FieldInfo

from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.base.settings import Settings, nested_model
from obverse.engine.study.settings import StudySettings
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.settings import Source


def study_keys() -> str:
    parts = [
        "# Study keys\n\nA study is a TOML file, `NAME.obverse`, with paths relative to itself.",
        "## Every study",
        *_tables(StudySettings, "", ()),
        "## Every input table",
        *_tables(Source, "", ()),
    ]
    for analysis in ANALYSES:
        parts += [f"## {analysis.title}", *_tables(analysis.settings, "", (StudySettings, Source, Reading))]
    return "\n\n".join(parts) + "\n"


def _tables(
    model: type[Settings], section: str, listed: tuple[type[Settings], ...], repeated: bool = False
) -> Iterator[str]:
    """`listed` are the models whose keys stand in an earlier table."""
    inherited = {name for base in listed if issubclass(model, base) for name in base.model_fields}
    fields = {name: field for name, field in model.model_fields.items() if name not in inherited}
    rows = "".join(f"\n| `{name}` | {_default(field)} | {_meaning(field)} |" for name, field in fields.items())
    also = " takes the keys of every input table, and:" if inherited and issubclass(model, Source) else ""
    also = " takes `file` and the reading keys above, and:" if inherited and section and not also else also
    heading = f"`[[{section}]]`" if repeated else f"`[{section}]`"
    table = f"| Key | Default | Meaning |\n|---|---|---|{rows}"
    if not rows:
        yield f"{heading} takes the keys of every input table."
    else:
        yield f"{heading}{also}\n\n{table}" if section else table
    for name, field in fields.items():
        if inner := nested_model(field.annotation):
            kind = typing.get_origin(field.annotation)
            key = f"{section}.{name}{'.NAME' * (kind is dict)}".lstrip(".")
            twin = next(other for other, own in fields.items() if nested_model(own.annotation) is inner)
            yield from (
                _tables(inner, key, (*listed, Reading), kind is tuple)
                if twin == name
                else [f"`[{key}]` takes the keys of `{twin}`."]
            )


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    nested = isinstance(value, Settings) or (isinstance(value, dict) and nested_model(field.annotation))
    return "" if value in (None, "", (), {}) or nested else f"`{json.dumps(value, default=Settings.model_dump)}`"


def _meaning(field: FieldInfo) -> str:
    words = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
    bounds = [
        f"{word} {getattr(rule, key):,}" for rule in field.metadata for key, word in words.items() if hasattr(rule, key)
    ]
    extra = field.json_schema_extra
    choices = extra.get("choices") if isinstance(extra, dict) else None
    parts = [field.description or "", f"{', '.join(bounds).capitalize()}." if bounds else ""]
    if isinstance(choices, dict):
        parts.append(f"One of {', '.join(f'`{json.dumps(value)}`' for value in choices)}.")
    return " ".join(filter(None, parts)).replace("|", "\\|")


if __name__ == "__main__":
    print(study_keys(), end="")
