"""The `thermolib` command."""

import argparse
import io
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from thermolib.errors import InputError, with_flags
from thermolib.options import FPS, INSPECT, LOCATE, READING, Option, absolute

RECORDING = "a file, or a folder or zip of frames"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]} (see {self.prog} --help).")


def _add_report_options(command: argparse.ArgumentParser, own: Mapping[str, Option]) -> None:
    add = command.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder for the report")
    for name, option in {**FPS, **READING, **own}.items():
        flag, metavar, words, read, required = option
        add(flag, dest=name, metavar=metavar, help=words, type=read, required=required)


def parser() -> argparse.ArgumentParser:
    """The commands and their options."""
    root = _Parser(prog="thermolib", description="A companion to two papers on active infrared thermography.")
    commands = root.add_subparsers(dest="command", required=True)

    run = commands.add_parser("run", help="execute notebooks and draw their figures")
    run._negative_number_matcher = re.compile(r"-\.?\d")  # before Python 3.14, -1e-3 is taken for an option
    add = run.add_argument
    add("notebooks", nargs="*", metavar="NOTEBOOK", help="a number, name or path; all if none is given")
    add("--out", type=Path, required=True, metavar="DIR", help="for the notebooks, figures and new results")
    add("--profile", choices=["smoke", "laptop", "paper"], default="laptop", help="the size (default: laptop)")
    add("--recompute", action="store_true", help="train again instead of loading; resumes if it was killed")
    add(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a notebook parameter",
    )
    add("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")

    commands.add_parser("init", help="make editable copies of the notebooks").add_argument("folder", type=Path)

    inspect = commands.add_parser("inspect", help="find defects in a recording of a surface-heated part")
    several = f"{RECORDING}; several get a folder each"
    inspect.add_argument("paths", nargs="+", type=absolute, metavar="RECORDING", help=several)
    _add_report_options(inspect, INSPECT)

    reconstruct = commands.add_parser("reconstruct", help="locate heat sources inside a part")
    reconstruct.add_argument("paths", nargs=1, type=absolute, metavar="RECORDING", help=RECORDING)
    _add_report_options(reconstruct, LOCATE)

    commands.add_parser("promote", help="maintainers: take a run into the checkout").add_argument("folder", type=Path)
    return root


def _dispatch(options: argparse.Namespace) -> str | None:
    """Returns what is to be said if an inspection has no verdict."""
    from thermolib.companion import report, runner

    if options.command == "run":
        settings = (options.profile, options.recompute, dict(options.p), options.scheduler)
        runner.run_notebooks(options.notebooks, options.out, *settings)
    elif options.command == "init":
        from thermolib.companion.lab import copy_notebooks

        copy_notebooks(options.folder)
        print(f"The notebooks are in {options.folder}. Open them with: jupyter lab")
    elif options.command == "promote":
        from thermolib.companion.promotion import promote

        promote(options.folder)
    else:
        given = {key: value for key, value in vars(options).items() if value is not None and key != "command"}
        paths, notebook = given.pop("paths"), report.REPORTS[options.command]
        if len(paths) > 1:
            from thermolib.companion.batch import INDEX, write_reports

            without = write_reports(notebook, paths, given, options.out)
            print(f"Wrote {options.out / INDEX}")
            return f"No verdict on {without} of the {len(paths)} recordings." if without else None
        print(f"Wrote {report.write_report(notebook, given | {'path': paths[0]}, options.out)}")
        if options.command == "inspect":
            valid, verdict = report.verdict_in(options.out)
            return None if valid else verdict
    return None


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. Bad input gets one sentence."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a folder's name may hold signs that the console lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if no_verdict := _dispatch(parser().parse_args(arguments)):
            print(f"thermolib: {no_verdict}", file=sys.stderr)
            return 3
    except (InputError, OSError) as error:
        print(f"thermolib: {with_flags(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("thermolib: interrupted; the same command takes up from the last stored result.", file=sys.stderr)
        return 130
    return 0
