"""What `tf.flags` and `tf.app` add to absl's flags."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from absl import flags

__all__ = [
    "FLAGS",
    "DEFINE_bool",
    "DEFINE_boolean",
    "DEFINE_float",
    "DEFINE_integer",
    "DEFINE_string",
]

flags.disclaim_key_flags()  # A flag belongs to the module that called this one.

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


class _ParsedOnFirstUse:
    """absl's FLAGS. As in TF1, reading one before `tf.app.run` parses the command line, less what is unknown."""

    def __getattr__(self, name: str) -> Any:
        if name == "_parse_flags":  # From before TF 1.5.
            return lambda args=None: flags.FLAGS([sys.argv[0], *(args or sys.argv[1:])], known_only=True)[1:]
        if name in flags.FLAGS and not flags.FLAGS.is_parsed():
            flags.FLAGS(sys.argv, known_only=True)
        return getattr(flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(flags.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(flags.FLAGS, name)

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """Programs print their settings from `FLAGS.__dict__["__flags"]`, or from its "__wrapped" in TF 1.5 on."""
        return {**vars(flags.FLAGS), "__wrapped": flags.FLAGS}

    def __dir__(self) -> list[str]:
        return dir(flags.FLAGS)

    def __getitem__(self, name: str) -> flags.Flag:
        return flags.FLAGS[name]

    def __setitem__(self, name: str, flag: flags.Flag) -> None:
        flags.FLAGS[name] = flag

    def __contains__(self, name: str) -> bool:
        return name in flags.FLAGS

    def __len__(self) -> int:
        return len(flags.FLAGS)

    def __iter__(self) -> Any:
        return iter(flags.FLAGS)

    def __str__(self) -> str:
        return str(flags.FLAGS)

    def __call__(self, *args: Any, **kwargs: Any) -> list[str]:
        return flags.FLAGS(*args, **kwargs)


FLAGS = _ParsedOnFirstUse()


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def defined(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(keyword, keyword): value for keyword, value in kwargs.items()})

    return defined


DEFINE_string = _with_old_keywords(flags.DEFINE_string)
DEFINE_integer = _with_old_keywords(flags.DEFINE_integer)
DEFINE_float = _with_old_keywords(flags.DEFINE_float)
DEFINE_bool = DEFINE_boolean = _with_old_keywords(flags.DEFINE_boolean)


def run(main: Callable[[list[str]], Any] | None = None, argv: Sequence[str] | None = None) -> NoReturn:
    """Parse the flags, call `main` or else the program's own with the other arguments, and exit with its result."""
    # absl.app would do this, but it defines flags such as --log_dir, which many TF1 programs define themselves.
    program = sys.modules["__main__"]
    try:
        rest = flags.FLAGS(sys.argv if argv is None else list(argv), known_only=True)
    except flags.Error as error:
        if not _asks_for_help(argv or sys.argv):
            sys.exit(f"{error}\nPass --help to list the flags.")
        rest = list(argv or sys.argv)
    if _asks_for_help(rest):
        print(program.__doc__ or f"Usage: {rest[0]} [flags]", flags.FLAGS.get_help(), sep="\n")
        sys.exit(0)
    sys.exit((main or program.main)(rest))


def _asks_for_help(argv: Sequence[str]) -> bool:
    return bool({"-h", "--help", "--helpshort", "--helpfull"} & set(argv[1:]))
