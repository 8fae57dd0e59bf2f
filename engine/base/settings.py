"""Settings state each field's default, bounds, title and help once; forms, files and messages all come from them."""

import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion

STUDY_FORMAT = 1


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def stated(self, key: str) -> Any:
        """A key's value in plain dictionaries and lists, for an answer to add to."""
        return self.model_dump(mode="json", include={key}, exclude_unset=True).get(key)


def choices(words: Mapping[Any, tuple[str, str]]) -> dict[str, Any]:
    """For a choice field's `json_schema_extra`: each value's title and help."""
    return {"choices": words}


def validate[S: Settings](model: type[S], values: Mapping[str, Any], key: str = "") -> S:
    """Check values against a model, or raise one plain message. `key` is where they stand in the study."""
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        # A misspelt key also makes the intended one missing; the misspelling is the cause.
        problem = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise _explain(model, problem, key) from None


def nested_model(annotation: Any) -> type[Settings] | None:
    """The settings model inside a field's type, such as `Join | None` or `tuple[Profile, ...]`."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return annotation
    return next(filter(None, map(nested_model, typing.get_args(annotation))), None)


def walk(model: type[Settings], path: Iterable[str | int]) -> Iterator[tuple[str | int, type[Settings] | None]]:
    """The parts of a key that name a field, each with its model, and those that pick one of several sections."""
    owner: type[Settings] | None = model
    picking = False
    for part in path:
        if owner is None:
            return
        picking = picking or str(part).isdecimal()  # a key such as `join` holds one section or a list of them
        yield part, None if picking else owner
        if picking:
            picking = False
        else:
            annotation = (
                owner.model_fields[part].annotation if isinstance(part, str) and part in owner.model_fields else None
            )
            owner, picking = nested_model(annotation), typing.get_origin(annotation) in (tuple, dict)


def _explain(model: type[Settings], problem: ErrorDetails, key: str) -> InputError:
    path, known = [key] if key else [], None
    for part, owner in walk(model, problem["loc"]):
        path.append(str(part))
        model, known = (owner, part) if owner is not None else (model, known)
    field = ".".join(path)
    if problem["type"] == "extra_forbidden":
        hint = suggestion(str(known), model.model_fields)
        return InputError(f"The study has an unknown key '{field}'. {hint}", field)
    if problem["type"] == "missing":
        return InputError(f"The study needs '{field}'. {model.model_fields[str(known)].description}", field)
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
        return InputError(f"In '{field}': {message}" if field else message, field)
    if problem["type"] == "too_short" and not problem["input"]:
        return InputError(f"The study needs '{field}'. {model.model_fields[str(known)].description}", field)
    expected = problem["msg"].replace("Input should", "it should", 1).replace("a valid tuple", "a list in [brackets]")
    return InputError(f"'{field}' is {problem['input']!r}, but {expected}.", field)
