"""What a study says about a table: its files, how to read them, and how to prepare the rows."""

import codecs
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from obverse.engine.settings import Settings, choices
from obverse.engine.tables.levels import level_key


def _several(value: object) -> object:
    return (value,) if isinstance(value, str | int | float) else value


Level = str | int | float | bool
Levels = Annotated[tuple[Level, ...], BeforeValidator(_several)]
Names = Annotated[tuple[str, ...], BeforeValidator(_several)]

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


class Reading(Settings):
    """Files, and the choices that override what is detected in them."""

    file: Names = Field(
        title="File", description="The table's file, relative to the study. Several files are stacked by column name."
    )
    encoding: str | None = Field(
        None, title="Encoding", description="How the text is stored, such as utf-8 or cp1250. Detected if left out."
    )
    separator: str | None = Field(
        None,
        title="Separator",
        description="The character between cells, or comma, semicolon, tab, pipe or space. Detected if left out.",
    )
    decimal: Literal[".", ","] | None = Field(
        None,
        title="Decimal mark",
        description="Settles whether 1,234 is above a thousand or below two. Detected if left out.",
        json_schema_extra=choices(
            {".": ("Point", "Numbers look like 1,234.5."), ",": ("Comma", "Numbers look like 1.234,5.")}
        ),
    )
    header_row: int | None = Field(
        None,
        ge=0,
        le=1000,
        title="Header row",
        description="The row that holds the column names, counted from 1, or 0 for none. Detected if left out.",
    )
    types: dict[str, Literal["text", "number"]] = Field(
        default_factory=dict,
        title="Column types",
        description="Columns to read as text or as numbers, whatever their cells look like.",
    )

    @field_validator("file")
    @classmethod
    def _names_a_file(cls, files: tuple[str, ...]) -> tuple[str, ...]:
        if not files or not all(name.strip() for name in files):
            raise ValueError("choose a file.")
        return files

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str | None) -> str | None:
        if encoding is not None:
            try:
                "a".encode(encoding)
                codecs.getincrementaldecoder(encoding)
            except (LookupError, ValueError):
                raise ValueError(f"'{encoding}' is not an encoding. Try utf-8, utf-16, cp1252 or cp1250.") from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        mark = "\t" if separator == r"\t" else SEPARATORS.get(separator.casefold(), separator)
        if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
            raise ValueError(f"'{separator}' cannot separate cells. Use one mark, such as ';', or the word 'tab'.")
        return mark


class Join(Reading):
    """A second table that adds columns to the rows of the first."""

    on: Names = Field(title="Join on", description="The column or columns that identify a row in both tables.")

    @field_validator("on")
    @classmethod
    def _names_a_column(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        if not columns:
            raise ValueError("choose the column that identifies a row in both tables.")
        return columns


class Source(Reading):
    """One input of an analysis. It is stacked, joined, renamed, recoded and filtered, in that order."""

    join: Join | None = Field(
        None, title="Join", description="A second table whose columns are added. Rows without a partner are left out."
    )
    restricted: bool = Field(
        True, title="Restricted data", description="Small counts from this table are withheld from exported files."
    )
    simulated: bool = Field(
        False, title="Simulated data", description="Results from this table are labelled as simulated."
    )
    columns: dict[str, str] = Field(
        default_factory=dict, title="Rename columns", description="Each new name, with the file's column that it names."
    )
    recode: dict[str, dict[str, Levels]] = Field(
        default_factory=dict,
        title="Recode",
        description="For a column, each new level with the values that it gathers. Other values stay as they are.",
    )
    keep: dict[str, Levels] = Field(
        default_factory=dict,
        title="Keep rows",
        description="For a column, the levels whose rows are kept, after renaming and recoding.",
    )

    @field_validator("recode")
    @classmethod
    def _lists_each_value_once(cls, recode: dict[str, dict[str, Levels]]) -> dict[str, dict[str, Levels]]:
        for column, groups in recode.items():
            homes: dict[str, str] = {}
            for level, values in groups.items():
                for value in values:
                    if (key := level_key(value)) in homes:
                        raise ValueError(
                            f"the value '{value}' of '{column}' is listed twice, under '{homes[key]}' and '{level}'. "
                            "List it once."
                        )
                    homes[key] = level
        return recode
