"""What a study says about a table's files, and how to read them."""

import codecs
import os
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, SerializationInfo, field_validator

from obverse.engine.base.settings import Settings, choices

if TYPE_CHECKING:
    import pandas as pd


class InMemory:
    """A DataFrame in place of a file, as it was when the study was built."""

    def __init__(self, frame: "pd.DataFrame") -> None:
        self.frame = frame.copy()

    def __repr__(self) -> str:
        return "(a DataFrame)"


def _each_file(value: object) -> tuple[str | InMemory, ...]:
    return tuple(map(_one_file, value if isinstance(value, list | tuple) else [value]))


def _one_file(value: object) -> str | InMemory:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, InMemory):
        return value
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        return InMemory(value)
    raise ValueError(f"a file is named by its path, in quotes, and not by a value of type {type(value).__name__}.")


def _written_files(files: tuple[str | InMemory, ...], info: SerializationInfo) -> Any:
    return [str(file) for file in files] if info.mode_is_json() else files


def several(value: object) -> object:
    return (value,) if isinstance(value, str | int | float) else value


Level = str | int | float | bool
Levels = Annotated[tuple[Level, ...], BeforeValidator(several)]
Names = Annotated[tuple[str, ...], BeforeValidator(several)]
PathText = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]
Files = Annotated[tuple[str | InMemory, ...], PlainValidator(_each_file), PlainSerializer(_written_files)]


def _each_width(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else several(value)


Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=100_000)], ...], BeforeValidator(_each_width)]

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


class Reading(Settings):
    """Files, and the choices that override what is detected in them."""

    file: Files = Field(
        title="File", description="The table's file, relative to the study. Several files are stacked by column name."
    )
    member: str | None = Field(
        None, title="Archive member", description="The file to read, where a zip archive holds several tables."
    )
    sheet: str | None = Field(
        None, title="Sheet", description="The name of the sheet to read, where a workbook holds several tables."
    )
    encoding: str | None = Field(
        None, title="Encoding", description="How the text is stored, such as utf-8 or cp1250. Detected if left out."
    )
    separator: str | None = Field(
        None,
        title="Separator",
        description="The character between cells, or comma, semicolon, tab, pipe or space. Detected if left out.",
    )
    widths: Widths | None = Field(
        None,
        title="Field widths",
        description="The number of characters in each field, where a text file has no mark between its cells.",
    )
    decimal: Literal[".", ","] | None = Field(
        None,
        title="Decimal mark",
        description="Settles whether 1,234 is above a thousand or below two. Detected if left out.",
        json_schema_extra=choices(
            {".": ("Point", "Numbers look like 1,234.5."), ",": ("Comma", "Numbers look like 1.234,5.")}
        ),
    )
    date_order: Literal["day first", "month first"] | None = Field(
        None,
        title="Date order",
        description="Settles whether 03/04/2010 is in April or in March. Detected if left out.",
        json_schema_extra=choices(
            {"day first": ("Day first", "03/04 is 3 April."), "month first": ("Month first", "03/04 is 4 March.")}
        ),
    )
    swapped_dates: bool | None = Field(
        None,
        title="Swapped dates",
        description="Whether a spreadsheet swapped day and month in the dates that it converted, where it left "
        "others in the column as text.",
    )
    first_year: int | None = Field(
        None,
        ge=1800,
        le=2100,
        title="First year",
        description="The earliest year that a two-digit year can mean. With 1930, 30 is 1930 and 29 is 2029.",
    )
    age_columns: bool | None = Field(
        None,
        title="Age columns",
        description="Whether columns such as 0-4, 5-9 or N0_4 become one row for each age band. Detected if left out.",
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
    def _names_a_file(cls, files: tuple[str | InMemory, ...]) -> tuple[str | InMemory, ...]:
        if not files or not all(str(name).strip() for name in files):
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
