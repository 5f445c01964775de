"""Showing a user's data in an error message."""

_MAX_QUOTED_BYTES = 200


def quoted(record: bytes) -> str:
    """A record as an error message shows it."""
    shown = repr(record[:_MAX_QUOTED_BYTES])[1:]
    return shown if len(record) <= _MAX_QUOTED_BYTES else f"{shown}... ({len(record)} bytes)"
