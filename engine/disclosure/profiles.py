"""Disclosure profiles: Obverse's own, and those that a site sets for all its users."""

import tomllib
from importlib import resources
from pathlib import Path
from typing import Self

import platformdirs
from pydantic import Field, model_validator

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import Settings, validate
from obverse.engine.base.wording import suggestion


class Profile(Settings):
    title: str = Field(description="Its name in the window.")
    largest_small: int = Field(ge=1, le=100, description="The largest count that is withheld.")
    withhold_zeros: bool = False
    round_to: int = Field(1, ge=1, le=100)

    @model_validator(mode="after")
    def _zeros_need_rounding(self) -> Self:
        if self.withhold_zeros and self.round_to == 1:
            raise ValueError("withheld zeros need 'round_to', or exact totals would give them away.")
        return self

    @property
    def rule(self) -> str:
        """The profile in words, for an export to quote."""
        smallest = 0 if self.withhold_zeros else 1
        text = (
            f"Counts of {smallest}-{self.largest_small} from restricted inputs are withheld, with enough other counts "
            "that they cannot be worked out, and with every value derived from any of these. A withheld count is "
            "therefore not always small. "
        )
        if self.round_to > 1:
            text += f"Other counts are rounded to the nearest {self.round_to}, and values derived from them "
            text += "to two digits. "
        if self.withhold_zeros:
            return text + "Estimates that a model pools over many strata are released."
        return text + "Zeros, and estimates that a model pools over many strata, are released."


class Policy(Settings):
    default: str = Field(description="The profile for a study that names none.")
    required: bool = False
    profiles: dict[str, Profile] = Field(description="By name.")

    def choose(self, name: str | None) -> Profile:
        """The profile of this name, or the default. A site that requires its default refuses any other."""
        if self.required and name not in (None, self.default):
            raise InputError(f"This site requires the disclosure profile '{self.default}'.", "export.disclosure")
        name = name or self.default
        if name not in self.profiles:
            raise InputError(
                f"There is no disclosure profile '{name}'. {suggestion(name, self.profiles)}", "export.disclosure"
            )
        return self.profiles[name]


def site_file() -> Path:
    """Where a site keeps the disclosure policy for all its users."""
    return platformdirs.site_config_path("obverse", appauthor=False) / "disclosure.toml"


def policy() -> Policy:
    """Obverse's own profiles, overlaid with the site's.

    A site's file that cannot be read stops every export, since its rule may be stricter than ours.
    """
    own = tomllib.loads((resources.files("obverse.resources") / "disclosure.toml").read_text(encoding="utf-8"))
    try:
        site = tomllib.loads(site_file().read_text(encoding="utf-8-sig"))
        return validate(Policy, own | site | {"profiles": own["profiles"] | site.get("profiles", {})})
    except FileNotFoundError:
        return validate(Policy, own)
    except (OSError, ValueError, TypeError, InputError) as fault:
        raise InputError(
            f"Nothing can leave until the site's {site_file()} is put right: {fault}", "export.disclosure"
        ) from None
