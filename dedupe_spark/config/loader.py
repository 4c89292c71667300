"""Read a config from YAML or a mapping, and say where it is wrong."""

import difflib
import os
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError, unless_outage

ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str] | None
_MOST_BYTES = 1 << 20
_MOST_VALUES = 200_000  # aliases can make a small file stand for a huge one


def load_config(source: ConfigSource) -> Config:
    if source is None or isinstance(source, Config):
        return source or Config()
    if isinstance(source, Mapping):
        return _validated(source, "config")
    if isinstance(source, str) and "\n" in source:  # such as a result's `config`
        return load_yaml(source, "config")
    return load_yaml(_read(Path(source)), str(source))


def load_yaml(content: str | bytes, origin: str) -> Config:
    document = _parsed(content, origin)
    if document is not None and not isinstance(document, Mapping):
        raise ConfigError(f"{origin}: a config is a mapping of keys such as `id:` and `fields:`")
    return _validated(document or {}, origin)


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known[:40])}."


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise unless_outage(error, ConfigError)(f"cannot read the config {path}: {error.strerror}") from None
    if len(content) > _MOST_BYTES:
        raise ConfigError(f"{path}: a config may be at most 1 MiB")
    return content


def _parsed(content: str | bytes, path: str) -> Any:
    try:
        return YAML().load(content)  # YAML 1.2: NO is a word, and a repeated key is an error
    except DuplicateKeyError as error:
        key = str(error.problem).split('"')[1]
        raise ConfigError(f"{path}, line {error.problem_mark.line + 1}: the key {key!r} is repeated") from None
    except MarkedYAMLError as error:
        raise ConfigError(f"{path}, line {error.problem_mark.line + 1}: not valid YAML: {error.problem}") from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


def _validated(document: Mapping[str, Any], origin: str) -> Config:
    try:
        return Config.model_validate(_plain(document, [_MOST_VALUES], origin))
    except RecursionError:
        raise ConfigError(f"{origin}: the config is nested too deeply") from None
    except ValidationError as error:
        problem = next((found for found in error.errors() if found["type"] == "extra_forbidden"), error.errors()[0])
    steps, line = _trace(document, problem["loc"])
    place = ".".join(map(str, steps))
    where = f"{origin}, line {line}" if line else origin
    if problem["type"] == "extra_forbidden":
        hint = suggestion(str(steps[-1]), _keys_at(problem["loc"][:-1]))
        raise ConfigError(f"{where}: unknown key {place!r}. {hint}")
    message = (
        problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list").replace("Input should", "must")
    )
    if problem["type"] == "missing":
        message = f"needs {problem['loc'][-1]}"
    elif problem["type"] == "literal_error":
        message += f", not {problem['input']!r}"
    raise ConfigError(f"{where}: {place}: {message}" if place else f"{where}: {message}")


def _plain(value: Any, budget: list[int], origin: str) -> Any:
    """Built-in types only, with keys as text: a column may be called 2024."""
    budget[0] -= 1
    if budget[0] < 0:
        raise ConfigError(f"{origin}: the config expands to more than {_MOST_VALUES:,} values")
    if isinstance(value, Mapping):
        return {str(key): _plain(item, budget, origin) for key, item in value.items()}
    return [_plain(item, budget, origin) for item in value] if isinstance(value, list | tuple) else value


def _trace(document: Any, location: Sequence[str | int]) -> tuple[list[str | int], int | None]:
    """The part of pydantic's location that the user wrote, and its line."""
    steps, line = [], None
    for step in location:
        in_mapping = isinstance(document, Mapping) and step in document
        if not (in_mapping or (isinstance(document, list | tuple) and isinstance(step, int))):
            break
        if marks := getattr(getattr(document, "lc", None), "data", None):
            line = marks[step][0] + 1 if step in marks else line
        steps.append(step)
        document = document[step]
    return steps or list(location), line


def _keys_at(location: Sequence[str | int]) -> list[str]:
    model: type[BaseModel] = Config
    in_dict = False
    for step in location:
        if in_dict or step not in model.model_fields:
            in_dict = False
            continue
        annotation = model.model_fields[str(step)].annotation
        in_dict = typing.get_origin(annotation) is dict
        model = _section_in(annotation) or model
    return list(model.model_fields)


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, typing.get_args(annotation))), None)
