"""`tf.logging`. It writes to the logger "rayflow", as rayflow's own messages do."""

import collections
import logging as _logging
import sys
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import Any

__all__ = [
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "WARN",
    "debug",
    "error",
    "fatal",
    "flush",
    "get_logger",
    "get_verbosity",
    "info",
    "log",
    "log_every_n",
    "log_first_n",
    "log_if",
    "set_verbosity",
    "vlog",
    "warn",
    "warning",
]

_logger = _logging.getLogger("rayflow")
if not _logger.hasHandlers():
    _handler = _logging.StreamHandler()
    _handler.setFormatter(_logging.Formatter(_logging.BASIC_FORMAT))
    _logger.addHandler(_handler)

debug, info, error, fatal = _logger.debug, _logger.info, _logger.error, _logger.critical
warn = warning = _logger.warning
log = vlog = _logger.log

_calls: collections.Counter[tuple[str, int]] = collections.Counter()


def get_logger() -> _logging.Logger:
    """The logger itself."""
    return _logger


def get_verbosity() -> int:
    """The lowest level that is shown."""
    return _logger.getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    """Show messages of this level and above."""
    _logger.setLevel(v)


def flush() -> None:
    """Write out what the handlers hold."""
    for handler in _logger.handlers:
        handler.flush()


def _earlier_calls() -> int:
    """How often the user's line has been reached before."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls[line] += 1
    return _calls[line] - 1


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Log if `condition` holds."""
    if condition:
        _logger.log(level, msg, *args, stacklevel=2)


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log the first time that the calling line is reached, and each nth time after."""
    if _earlier_calls() % n == 0:
        _logger.log(level, msg, *args, stacklevel=2)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log the first n times that the calling line is reached."""
    if _earlier_calls() < n:
        _logger.log(level, msg, *args, stacklevel=2)
