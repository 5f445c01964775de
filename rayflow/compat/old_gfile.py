"""`tf.gfile`'s spellings of the functions in `tf.io.gfile`."""

# ruff: noqa: N802

from collections.abc import Iterator
from typing import Any

from rayflow.compat import gfile
from rayflow.kernels.records.files import Path

__all__ = [
    "Copy",
    "DeleteRecursively",
    "Exists",
    "Glob",
    "IsDirectory",
    "ListDirectory",
    "MakeDirs",
    "MkDir",
    "Remove",
    "Rename",
    "Stat",
    "Walk",
]


def Copy(oldpath: Path, newpath: Path, overwrite: bool = False) -> None:
    """Copy a file."""
    gfile.copy(oldpath, newpath, overwrite)


def DeleteRecursively(dirname: Path) -> None:
    """Delete a folder and all that it holds."""
    gfile.rmtree(dirname)


def Exists(filename: Path) -> bool:
    """Whether there is a file or folder there."""
    return gfile.exists(filename)


def Glob(filename: Any) -> list[str]:
    """The paths that match a pattern, or any of a list of them."""
    return gfile.glob(filename)


def IsDirectory(dirname: Path) -> bool:
    """Whether there is a folder there."""
    return gfile.isdir(dirname)


def ListDirectory(dirname: Path) -> list[str]:
    """The names in a folder."""
    return gfile.listdir(dirname)


def MakeDirs(dirname: Path) -> None:
    """Make a folder and its parents, unless it exists."""
    gfile.makedirs(dirname)


def MkDir(dirname: Path) -> None:
    """Make a folder in one that exists, unless it exists itself."""
    gfile.mkdir(dirname)


def Remove(filename: Path) -> None:
    """Delete a file."""
    gfile.remove(filename)


def Rename(oldname: Path, newname: Path, overwrite: bool = False) -> None:
    """Move a file or folder."""
    gfile.rename(oldname, newname, overwrite)


def Stat(filename: Path) -> gfile.FileStatistics:
    """A file's length and time of change."""
    return gfile.stat(filename)


def Walk(top: Path, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    """(folder, its folders, its files) for each folder of a tree, with parents first if `in_order`."""
    return gfile.walk(top, in_order)
