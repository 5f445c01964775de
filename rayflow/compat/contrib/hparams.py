"""`tf.contrib.training.HParams`."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

_CLAUSE = re.compile(
    r"\s*(?P<name>[A-Za-z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?\s*=\s*(?:\[(?P<items>[^\]]*)\]\s*|(?P<text>[^,\[]*))(?:,|\Z)"
)


def _converted(name: str, kind: type, value: Any) -> Any:
    """`value` as a `kind`, if that loses nothing."""
    if kind is type(None) or type(value) is kind:
        return value
    if issubclass(kind, (str, bytes)):
        fits = isinstance(value, (str, bytes))
    elif kind is bool or isinstance(value, bool):
        fits = False
    elif issubclass(kind, numbers.Number):
        fits = isinstance(value, numbers.Integral if issubclass(kind, numbers.Integral) else numbers.Number)
    else:
        fits = True
    if not fits:
        raise ValueError(f"Could not cast hparam {name!r} of type {kind.__name__} from value {value!r}.")
    return value if isinstance(value, (kind, str, bytes)) else kind(value)


def _parsed(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            text = text.strip()
            return text in ("true", "True") or (text not in ("false", "False") and bool(int(text)))
        return text if kind is type(None) else kind(text)
    except ValueError:
        raise ValueError(f"Could not parse hparam {name!r} of type {kind.__name__} with value {text!r}.") from None


class HParams:
    """Named settings, as attributes. Each keeps the type of its first value, and is a list only if that was."""

    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("rayflow lacks HParamDef. Give the settings as keyword arguments.")
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        """Add a setting."""
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}")
        several = isinstance(value, (list, tuple))
        if several and not value:
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
        self._hparam_types[name] = type(value[0] if several else value), several
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        """Change a setting. KeyError if there is none, and ValueError if the value has the wrong type."""
        kind, several = self._hparam_types[name]
        if several != isinstance(value, list):
            raise ValueError(f"{'Must' if several else 'Must not'} pass a list for the hyperparameter {name}.")
        setattr(self, name, [_converted(name, kind, x) for x in value] if several else _converted(name, kind, value))

    def del_hparam(self, name: str) -> None:
        """Remove a setting, if there is one."""
        if name in self._hparam_types:
            delattr(self, name)
            del self._hparam_types[name]

    def parse(self, values: str) -> Self:
        """Change settings as text such as `rate=0.1,sizes=[64,32],names[0]=a` says."""
        changes: dict[str, Any] = {}
        assigned: set[tuple[str, str | None]] = set()
        at, values = 0, values.strip()
        while at < len(values):
            if not (clause := _CLAUSE.match(values, at)):
                raise ValueError(f"Malformed hyperparameter value: {values[at:]}. Write name=value,name=[value,value].")
            at, name, index = clause.end(), clause["name"], clause["index"]
            if name not in self._hparam_types:
                raise ValueError(f"Unknown hyperparameter type for {name}. There are: {', '.join(self._hparam_types)}.")
            if {(name, index), (name, None)} & assigned or (index is None and name in changes):
                raise ValueError(f"Multiple assignments to variable {name!r} in {values}.")
            assigned.add((name, index))
            changes[name] = self._value_in(clause, changes.get(name, getattr(self, name)))
        return self.override_from_dict(changes)

    def _value_in(self, clause: re.Match[str], earlier: Any) -> Any:
        name, index = clause["name"], clause["index"]
        kind, several = self._hparam_types[name]
        if clause["items"] is None:
            value = _parsed(name, kind, clause["text"])
        else:
            value = [_parsed(name, kind, item) for item in re.findall(r"[^\s,]+", clause["items"])]
        if index is None:
            return value
        if not several or isinstance(value, list) or int(index) >= len(earlier):
            raise ValueError(f"{name}[{index}] must be an item of a list, and be given one value.")
        return [value if at == int(index) else item for at, item in enumerate(earlier)]

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        """`set_hparam` for each item."""
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> Self:
        """The old name of `override_from_dict`."""
        return self.override_from_dict(values_map)

    def parse_json(self, values_json: str | bytes) -> Self:
        """Change settings as a JSON object says."""
        text = values_json.removeprefix("\ufeff") if isinstance(values_json, str) else values_json
        return self.override_from_dict(json.loads(text))

    def to_json(self, indent: int | None = None, separators: Any = None, sort_keys: bool = False) -> str:
        """The settings as a JSON object, but for those that are functions."""
        values = {name: value for name, value in self.values().items() if not callable(value)}
        return json.dumps(values, indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        """The settings as a dict."""
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        """A setting, or `default` if there is none."""
        return getattr(self, key) if key in self._hparam_types else default

    def set_model_structure(self, model_structure: Any) -> None:
        """Keep any object beside the settings."""
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        """What `set_model_structure` was given."""
        return self._model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
