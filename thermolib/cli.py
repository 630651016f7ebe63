"""The `thermolib` command."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from thermolib.errors import InputError, with_flags

RECORDING = "a file, or a folder or zip of frames"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]} (see {self.prog} --help).")


def positive(text: str) -> float:
    """An option's value, which must be a finite number above zero."""
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def absolute(text: str) -> str:
    """A path that still holds when the notebook is rerun from another folder."""
    return str(Path(text).expanduser().absolute())


def _recording_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder for the report")
    add("--fps", type=positive, metavar="F", help="frames a second, if the file does not say or is wrong")
    add("--time-axis", choices=["first", "middle", "last"], help="which axis of the array is time, if that is unclear")
    add("--variable", metavar="NAME", help="which array, series of files or channel, if there are several")
    add("--frames", metavar="START:STOP[:STEP]", help="read only these frames, counted from 0")
    add("--crop", metavar="Y0:Y1,X0:X1", help="read only these rows and columns")
    add("--bin", dest="binning", type=int, metavar="N", help="average N×N pixels while reading")


def _inspect_options(command: argparse.ArgumentParser) -> None:
    _recording_options(command)
    add = command.add_argument
    add("paths", nargs="+", type=absolute, metavar="RECORDING", help=f"{RECORDING}; several get a folder each")
    add("--part", type=absolute, metavar="MASK", help="a picture that is white on the part, if that is found wrongly")
    add("--mask", type=absolute, metavar="FILE", help="known defects, to score each method against")
    add("--pixel-mm", type=positive, metavar="P", help="the size of a pixel on the part")
    add("--heating-end", type=int, metavar="FRAME", help="the first cooling frame, if it is found wrongly")
    add("--material", metavar="NAME", help="such as CFRP, PVC or steel: gives depths")
    add("--diffusivity", type=positive, metavar="M2_PER_S", help="through the thickness, in place of --material")
    add("--thickness-mm", type=positive, metavar="T", help="of the sound part: measures the diffusivity, for depths")


def _reconstruct_options(command: argparse.ArgumentParser) -> None:
    _recording_options(command)
    add = command.add_argument
    add("path", type=absolute, metavar="RECORDING", help=RECORDING)
    add("--diffusivity", type=positive, metavar="M2_PER_S", help="through the thickness, if it is roughly known")
    add("--pixel-mm", type=positive, required=True, metavar="P", help="the size of a pixel on the part")
    add("--depth-mm", type=positive, required=True, metavar="D", help="the part's thickness, or the depth to model")
    add("--pulse-s", type=float, metavar="S", help="how long the heating lasted, if that is known")
    add("--heating-start", type=int, metavar="FRAME", help="the frame at which it began, if that is known")
    add("--fixed", metavar="NAME,...", help="which of those three to hold as given; otherwise all are fitted")
    add("--method", type=str.lower, metavar="M", help="spectral (the default), or one of paper B's such as hybrid_lrg")


def parser() -> argparse.ArgumentParser:
    """The commands and their options."""
    root = _Parser(prog="thermolib", description="A companion to two papers on active infrared thermography.")
    commands = root.add_subparsers(dest="command", required=True)

    add = commands.add_parser("run", help="execute notebooks and draw their figures").add_argument
    add("notebooks", nargs="*", metavar="NOTEBOOK", help="a number, name or path; all if none is given")
    add("--out", type=Path, required=True, metavar="DIR", help="for the notebooks, figures and new results")
    add("--profile", choices=["smoke", "laptop", "paper"], default="laptop", help="the size (default: laptop)")
    add("--recompute", action="store_true", help="train again instead of loading; resumes if it was killed")
    add("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a notebook parameter")
    add("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")

    commands.add_parser("init", help="make editable copies of the notebooks").add_argument("folder", type=Path)

    _inspect_options(commands.add_parser("inspect", help="find defects in a recording of a surface-heated part"))
    _reconstruct_options(commands.add_parser("reconstruct", help="locate heat sources inside a part"))

    commands.add_parser("promote", help="maintainers: take a run into the checkout").add_argument("folder", type=Path)

    add = commands.add_parser("fingerprint", help="maintainers: check the shipped results by a smoke run").add_argument
    add("folder", type=Path)
    add("--update", action="store_true", help="record this run's code and numbers")
    return root


def _dispatch(options: argparse.Namespace) -> None:
    from thermolib.companion import report, runner

    if options.command == "run":
        settings = (options.profile, options.recompute, dict(options.p), options.scheduler)
        runner.run_notebooks(options.notebooks, options.out, *settings)
    elif options.command == "init":
        runner.copy_notebooks(options.folder)
        print(f"The notebooks are in {options.folder}. Open them with: jupyter lab")
    elif options.command == "promote":
        from thermolib.companion.promotion import promote

        promote(options.folder)
    elif options.command == "fingerprint":
        from thermolib.companion.fingerprints import check_fingerprints

        check_fingerprints(options.folder, options.update)
        print("The shipped results are those of this code.")
    else:
        given = {key: value for key, value in vars(options).items() if value is not None and key != "command"}
        paths, notebook = given.pop("paths", None) or [given["path"]], report.REPORTS[options.command]
        if len(paths) > 1:
            from thermolib.companion.batch import write_reports

            print(f"Wrote {write_reports(notebook, paths, given, options.out)}")
        else:
            print(f"Wrote {report.write_report(notebook, given | {'path': paths[0]}, options.out)}")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. Bad input gets one sentence."""
    try:
        _dispatch(parser().parse_args(arguments))
    except (InputError, OSError) as error:
        print(f"thermolib: {with_flags(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("thermolib: interrupted; the same command takes up from the last stored result.", file=sys.stderr)
        return 130
    return 0
