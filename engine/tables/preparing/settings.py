"""The keys of the steps that make new columns, and that turn a long table wide."""

from pydantic import Field

from obverse.engine.base.settings import Settings
from obverse.engine.tables.reading import Names


class Derived(Settings):
    first_of: Names = Field((), title="First of", description="Columns, of which the first that is not blank is taken.")


class Widening(Settings):
    id: Names = Field(min_length=1, title="Person", description="The column that says whose row it is.")
    by: str = Field(title="Spread by", description="The column whose levels tell one person's rows apart.")
