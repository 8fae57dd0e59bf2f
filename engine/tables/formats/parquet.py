"""Reads Parquet files."""

import pyarrow as pa

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted
from obverse.engine.tables.limits import check_shape, check_size
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.sheet import Sheet, typed_sheet


def read_parquet(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    import pyarrow.parquet

    batches: list[pa.RecordBatch] = []
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        check_shape(name, about.num_rows, about.num_columns)
        check_size(name, sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups)), len(data))
        for batch in file.iter_batches(1 << 18):
            task.report(f"Reading {name}", (len(batches) << 18) / about.num_rows)
            batches.append(batch)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError):
        raise InputError(f"{name} is a Parquet file that is cut short or damaged. Copy or download it again.") from None
    return arrow_sheet(pa.Table.from_batches(batches, file.schema_arrow), name, "Parquet")


def arrow_sheet(table: pa.Table, name: str, kind: str) -> Sheet:
    for place, field in enumerate(table.schema):
        if pa.types.is_duration(field.type):  # as a bare number, its nanoseconds would pass for the study's unit
            table = table.set_column(place, field.name, pa.array(table.column(place).to_pandas().astype("str")))
    opaque = [field.name for field in table.schema if _is_opaque(field.type)]
    # pandas stores its row labels under such a name.
    kept = [at for at, heading in enumerate(table.column_names) if heading not in (*opaque, "__index_level_0__")]
    notes = [f"{name} holds lists or raw bytes in {quoted(opaque)}, which is left out."] if opaque else []
    return typed_sheet(table.select(kept), name, kind, notes)


def _is_opaque(kind: pa.DataType) -> bool:
    raw = (pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
    return isinstance(kind, pa.BaseExtensionType) or any(test(kind) for test in raw)
