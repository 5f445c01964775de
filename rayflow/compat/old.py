"""Spellings from before TensorFlow 1.0, and others that later versions dropped."""

from typing import Any

from rayflow import _lazy

_SPELLINGS: dict[str, dict[str, str]] = {}


def resolve(namespace: str, name: str) -> Any:
    """What `tf.<namespace>.<name>` once was. Raises an AttributeError that says so if rayflow lacks it."""
    if target := _SPELLINGS.get(namespace, {}).get(name):
        return _lazy.load(target)
    raise _lazy.lacking(namespace, name)
