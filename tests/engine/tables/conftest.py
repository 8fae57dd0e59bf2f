import pytest

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.tables.load import load_table
from obverse.engine.tables.settings import Source


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def read(tmp_path, write):
    """Load some text or bytes as cases.csv, or the files that the options name."""

    def read(content=None, **options):
        if content is not None:
            options["file"] = write("cases.csv", content)
        return load_table(Source(**options), tmp_path, Task(), "cases")

    return read


@pytest.fixture
def refusal(read):
    def refusal(content=None, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        return caught.value

    return refusal
