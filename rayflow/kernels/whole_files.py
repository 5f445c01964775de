"""The kernels that read, write and list whole files."""

from __future__ import annotations

import numpy as np

from rayflow.kernels import records
from rayflow.kernels.registry import Array, kernel


def scalar_string(value: Array, what: str) -> bytes:
    """The bytes in a tensor that must hold one string."""
    if value.size != 1:
        raise ValueError(f"{what} must be one string, but has the shape {value.shape}.")
    return value.item()


@kernel("ReadFile")
def read_file(filename: Array) -> bytes:
    return records.read_file(scalar_string(filename, "The file's name"))


@kernel("WriteFile")
def write_file(filename: Array, contents: Array) -> None:
    path, data = scalar_string(filename, "The file's name"), scalar_string(contents, "The contents")
    records.make_parent_folder(path)
    with records.open_file(path, "wb") as file:
        file.write(data)


@kernel("MatchingFiles")
def matching_files(patterns: Array) -> Array:
    return np.array(sorted(path for pattern in patterns.flat for path in records.matching_files(pattern)), object)
