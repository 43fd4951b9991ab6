"""Parameters whose axes have labels, put in the model's order."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markova._columns import are_strings, library_of, spell
from markova._errors import ParameterError

_NAMES = ("states", "silent", "symbols", "columns")
"""The keys that list names, and so have no order to be put in."""


def in_model_order(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a model file, with each series and frame among them as an array in the order of its names."""
    states = _names(keys.get("states"))
    axes = [states, states + _names(keys.get("silent"))]
    ordered = {key: _ordered(value, key, axes, axes) for key, value in keys.items() if key != "emissions"}
    if "emissions" in keys:
        parts = keys["emissions"]
        is_list = isinstance(parts, list | tuple)
        ordered["emissions"] = [_part(part, at, states) for at, part in enumerate(parts)] if is_list else parts
    return ordered


def _part(part: Any, index: int, states: list[str]) -> Any:
    if not isinstance(part, Mapping):
        return part
    if not any(isinstance(value, Mapping) or _is_labelled(value) for value in part.values()):
        return part
    across = [_names(part.get("symbols")), _names(part.get("columns"))]
    place = f"emissions[{index}]"
    return {key: _ordered(value, f"{place}.{key}", [states, *across], across) for key, value in part.items()}


def _is_labelled(value: Any) -> bool:
    return library_of(value) in ("pandas", "polars")


def _names(given: Any) -> list[str]:
    if are_strings(given):
        return list(given)
    return [given] if isinstance(given, str) else list(map(spell, given)) if hasattr(given, "__iter__") else []


def _ordered(value: Any, place: str, down: list[list[str]], across: list[list[str]]) -> Any:
    """A value whose rows may be labelled as one of the lists `down`, and its columns as one of those `across`."""
    if isinstance(value, Mapping):
        return {key: _ordered(entry, f"{place}.{key}", down, across) for key, entry in value.items()}
    if not _is_labelled(value) or place.rpartition(".")[2] in _NAMES:
        return value
    array = np.asarray(value)
    if library_of(value) == "pandas" and hasattr(value, "index"):
        array = array[_order(list(value.index), down, f"{place}: the rows")]
    if hasattr(value, "columns"):
        array = array[:, _order(list(value.columns), across, f"{place}: the columns")]
    return array


def _order(labels: Sequence[Any], choices: list[list[str]], subject: str) -> list[int]:
    """The place of each of the model's names among the labels. Labels that only count from 0 are positions."""
    places = {spell(label): at for at, label in enumerate(labels)}
    numbers = [str(at) for at in range(len(labels))]
    # A frame that was given no labels counts from 0, whatever the model's names are.
    if list(places) in (numbers, [f"column_{number}" for number in numbers]):
        choices = [names for names in choices if names != numbers and set(names) == set(places)] or [list(places)]
    for names in [*choices, numbers]:
        if len(names) == len(labels) and set(names) == set(places):
            return [places[name] for name in names]
    wanted = next((f"as {names[:12]}" for names in choices if names), "as the part's columns or symbols")
    raise ParameterError(
        f"{subject} are labelled {list(places)[:12]}; label them {wanted}, or pass .to_numpy() to read them in order"
    )
