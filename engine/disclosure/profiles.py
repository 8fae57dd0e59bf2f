"""Disclosure profiles: Obverse's own, and those that a site sets for all its users."""

import os
import tomllib
from importlib import resources
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import Field

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import Settings, validate
from obverse.engine.base.wording import suggestion


class Profile(Settings):
    title: str = Field(description="Its name in the window.")
    largest_small: int = Field(ge=1, le=100, description="The largest count that is withheld.")
    withhold_zeros: bool = False
    round_to: int = Field(1, ge=1, le=100)

    def rounded(self, counts: Any) -> Any:
        return (counts + self.round_to // 2) // self.round_to * self.round_to

    @property
    def summary(self) -> str:
        rounding = f", and others rounded to {self.round_to}" if self.round_to > 1 else ""
        return f"Counts of {int(not self.withhold_zeros)}-{self.largest_small} withheld{rounding}"

    @property
    def rule(self) -> str:
        """The profile in words, for an export to quote."""
        text = (
            f"Counts of {int(not self.withhold_zeros)}-{self.largest_small} from restricted inputs are withheld, with "
            "enough other counts that they cannot be worked out, and with every value that would give one of these. A "
            "withheld count is therefore not always small. "
        )
        if self.round_to > 1:
            text += (
                f"Other counts are rounded to the nearest {self.round_to}, and other values are computed from the "
                "rounded counts or are coarse enough to hide them. "
            )
        zeros = "" if self.withhold_zeros else "Zeros are released. "
        return f"{text}{zeros}Model estimates near a withheld count are blurred."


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


def site_files() -> list[Path]:
    """Where a site may keep the disclosure policy for all its users, most important first."""
    folders = platformdirs.site_config_dir("obverse", appauthor=False, multipath=True).split(os.pathsep)
    return [Path(folder) / "disclosure.toml" for folder in folders]


def policy() -> Policy:
    """Obverse's own profiles, overlaid with the site's. No file overrides a less important one that requires its own.

    A site's file that cannot be read stops every export, since its rule may be stricter than ours.
    """
    values = tomllib.loads((resources.files("obverse.resources") / "disclosure.toml").read_text(encoding="utf-8"))
    for file in reversed(site_files()):
        try:
            site = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            values = values | site | {"profiles": values["profiles"] | site.get("profiles", {})}
            if validate(Policy, values).required:
                break
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError, TypeError, InputError) as fault:
            raise InputError(
                f"Nothing can leave until the site's {file} is put right: {fault}", "export.disclosure"
            ) from None
    return validate(Policy, values)
