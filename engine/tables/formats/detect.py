"""Tells a file's format from its content, and hands it to that format's reader."""

import re
from collections.abc import Callable
from dataclasses import replace

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.tables.formats import ci5, seerstat
from obverse.engine.tables.formats.archive import Archive, gunzip
from obverse.engine.tables.formats.delimited import read_delimited
from obverse.engine.tables.formats.neighbours import Neighbours
from obverse.engine.tables.formats.parquet import read_parquet
from obverse.engine.tables.formats.publishers import recognise
from obverse.engine.tables.formats.statistical import read_sas, read_spss, read_stata
from obverse.engine.tables.formats.transport import read_transport
from obverse.engine.tables.formats.wide import lengthen_ages
from obverse.engine.tables.formats.workbook import read_workbook
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.sheet import Sheet

type Reader = Callable[[bytes, str, Reading, Task], Sheet]

GZIP = b"\x1f\x8b"
_SAVE = "Save the table as CSV"
_UNPACK = "Unpack it, and choose the table inside"
# By their first bytes: a reader, or what the file is and what to do about it. Anything else is delimited text.
_FORMATS: dict[bytes, Reader | tuple[str, str]] = {
    rb"HEADER RECORD\*{7}LIB": read_transport,
    rb"\x00{12}\xc2\xea\x81\x60": read_sas,
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": read_stata,
    rb"\$FL[23]": read_spss,
    rb"PAR1\x15": read_parquet,
    rb"\xd0\xcf\x11\xe0|PK(\x03\x04|\x05\x06)": read_workbook,
    rb"\*\*COMPRESSED\*\*": ("a SAS CPORT file", "Export it with the XPORT engine or as CSV"),
    rb"SQLite format": ("a database", _SAVE),
    rb"RD[XA][23]\n|X\n\x00{3}": ("an R data file", _SAVE),
    rb"%PDF-": ("a PDF document", _SAVE),
    rb"\{\\rtf": ("a word processor's document", _SAVE),
    rb"\x89PNG|\xff\xd8\xff": ("an image", _SAVE),
    rb"\xfd7zXZ": ("an xz archive", _UNPACK),
    rb"BZh\d1AY": ("a bzip2 archive", _UNPACK),
    rb"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
    rb"[^\x00]{1,99}\x00.{157,255}ustar": ("a tar archive", _UNPACK),
}


def read_content(data: bytes, name: str, reading: Reading, beside: Neighbours, task: Task) -> Sheet:
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not (archive := Archive(data, name, task)).is_workbook:
        member = archive.choose(reading.member)
        beside = archive.neighbours(member)
        sheet = _read_table(archive.read(member), f"{beside.own} in {name}", reading, beside, task)
        return replace(
            sheet,
            how_read=sheet.how_read | {"member": member},
            offers={**sheet.offers, "member": tuple(archive.tables())},
        )
    return _read_table(data, name, reading, beside, task)


def _read_table(data: bytes, name: str, reading: Reading, beside: Neighbours, task: Task) -> Sheet:
    dictionary = seerstat.find_dictionary(data, name, beside, task)
    if dictionary is not None and dictionary.data_file != beside.own:
        name, data = dictionary.data_file, beside.read(dictionary.data_file)
    if packed := data.startswith(GZIP):
        data = gunzip(data, name, task)
    if not data:
        raise InputError(f"{name} is empty.")
    reader = reader_of(data)
    if isinstance(reader, tuple):
        raise InputError(f"{name} is {reader[0]}, which cannot be read as a table. {reader[1]}.")
    if data.startswith(b"PK\x03\x04") and not Archive(data, name, task).is_workbook:
        raise InputError(f"{name} is an archive inside an archive. {_UNPACK}.")
    if dictionary is not None and reader is read_delimited:
        sheet = seerstat.read_export(data, name, dictionary, reading, task)
    elif ci5.is_cases(sheet := reader(data, name, reading, task), beside):
        sheet = ci5.assemble(sheet, beside, task)
    else:
        sheet = lengthen_ages(recognise(sheet), reading.age_columns)
    how_read = sheet.how_read | ({"format": f"{sheet.how_read['format']}, gzipped"} if packed else {})
    return replace(sheet, how_read=how_read, stated=reading)


def reader_of(data: bytes) -> Reader | tuple[str, str]:
    return next((known for first, known in _FORMATS.items() if re.match(first, data, re.DOTALL)), read_delimited)
