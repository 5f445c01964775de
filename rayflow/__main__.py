"""The command line: `python -m rayflow run`, `check` and `inspect`."""

import argparse
import os
import runpy
import sys
from pathlib import Path
from types import ModuleType, TracebackType

import rayflow


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m rayflow", description="Run and examine TensorFlow 1's programs and files."
    )
    parser.add_argument("--version", action="version", version=f"rayflow {rayflow.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run a program, with `import tensorflow` answered by rayflow",
        usage="%(prog)s [-h] [--soft-placement] [--recover] [-m] SCRIPT [ARGS ...]",
        allow_abbrev=False,
    )
    run.add_argument("--soft-placement", action="store_true", help="put ops that ask for a missing GPU on the CPU")
    run.add_argument("--recover", action="store_true", help="replace lost actors, and go on from where they were")
    run.add_argument("-m", dest="module", action="store_true", help="SCRIPT names a module, as for `python -m`")
    run.add_argument("program", nargs=argparse.PARSER, metavar="SCRIPT", help="the program, then its own arguments")
    run.set_defaults(command=_run)

    check = commands.add_parser(
        "check", help="list the TF1 names in a code base that rayflow lacks, without running it"
    )
    check.add_argument("paths", nargs="+", metavar="PATH", help="Python files, notebooks, or folders of them")
    check.set_defaults(command=_check)

    inspect = commands.add_parser("inspect", help="list what a checkpoint or a graph file holds")
    inspect.add_argument("path", metavar="PATH", help="written by TensorFlow or by rayflow")
    inspect.set_defaults(command=_inspect)
    return parser


def _run(options: argparse.Namespace) -> int | str:
    program = options.program[0]
    if not options.module and not os.path.exists(program):
        return f"There is no file {program}. To run a module, pass -m."
    sys.argv = options.program
    if not options.module and not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(program))  # As `python SCRIPT` has it.
    rayflow.alias_tensorflow(soft_placement=options.soft_placement, recover=options.recover)
    try:
        if options.module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        elif os.path.isdir(program):
            runpy.run_path(program, run_name="__main__")
        else:
            _run_file(os.path.abspath(program))
    except Exception as error:
        error = error.with_traceback(_programs_own(error.__traceback__))
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0


def _run_file(path: str) -> None:
    """Unlike `runpy`, this leaves `sys.argv` as typed, and the program as `__main__` for threads that outlive it."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = path
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(main))


def _programs_own(traceback: TracebackType | None) -> TracebackType | None:
    """The traceback without the frames that started the program."""
    while traceback is not None and any(traceback.tb_frame.f_globals is ours for ours in (globals(), vars(runpy))):
        traceback = traceback.tb_next
    return traceback


def _check(options: argparse.Namespace) -> int:
    from rayflow.compat import check

    return check.report(options.paths)


def _inspect(options: argparse.Namespace) -> int | str:
    from rayflow import interchange

    try:
        print(interchange.describe(options.path))
    except (rayflow.OpError, OSError, ValueError) as error:
        return str(error)
    return 0


if __name__ == "__main__":
    _options = _parser().parse_args()
    sys.exit(_options.command(_options))
