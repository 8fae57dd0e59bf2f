"""The keys that say which level of the exposure each person has."""

import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from obverse.engine.base.settings import Settings
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Levels

MOST_LEVELS = 8


def levels_by_name(levels: Any) -> Any:
    return {str(level): [level] for level in levels} if isinstance(levels, list | tuple) else levels


def _distinct(levels: dict[str, Any]) -> dict[str, Any]:
    keys = list(map(level_key, levels))
    if len(set(keys)) < len(keys):
        raise ValueError("two levels have the same name.")
    if taken := [name for name in levels if level_key(name) in ("all", "unknown", "")]:
        raise ValueError(f"the results use the name '{taken[0]}'. List what is not known under 'unknown'.")
    if len(levels) == 1:
        raise ValueError("at least two levels are needed.")
    return levels


NamedLevels = Annotated[dict[str, Levels], BeforeValidator(levels_by_name), AfterValidator(_distinct)]


class Second(Settings):
    exposure: str = Field(title="Second exposure", description="The column that holds it.")
    levels: NamedLevels = Field(min_length=1, title="Levels", description="As for the first exposure.")
    unknown: Levels = Field((), title="Unknown", description="The values that mean not known.")


class ExposureKeys(Settings):
    exposure: str | None = Field(None, title="Exposure", description="The column that holds each person's exposure.")
    exposed: Levels = Field((), title="Exposed", description="The levels that mean exposed.")
    unexposed: Levels = Field((), title="Unexposed", description="The levels that mean unexposed.")
    levels: NamedLevels = Field(
        {},
        title="Levels",
        description=f"In place of exposed and unexposed: up to {MOST_LEVELS} names, each with the values that it "
        "stands for, or a plain list of values. The first of the cases' is the reference.",
    )
    unknown: Levels = Field(
        (),
        title="Unknown",
        description="The levels that mean not known. In any of these lists, (blank) stands for blanks.",
    )
    second: Second | None = Field(
        None, title="Second exposure", description="Each pair of the two exposures' levels is then a level."
    )
    definition: str = Field("", title="Definition", description="How exposure was measured in this source.")

    @model_validator(mode="after")
    def _one_kind_of_exposure(self) -> Self:
        if self.levels and (self.exposed or self.unexposed):
            raise ValueError("give either 'levels', or 'exposed' and 'unexposed'.")
        if self.second and not self.levels:
            raise ValueError("with a second exposure, name the first one's 'levels' too.")
        if (count := math.prod(len(own.levels) for own in (self, self.second) if own)) > MOST_LEVELS:
            raise ValueError(f"the exposure has {count} levels, and the limit is {MOST_LEVELS}. Gather some into one.")
        return self
