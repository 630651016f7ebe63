"""The `thermolib` command."""

import argparse
import atexit
import gc
import io
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from thermolib.errors import InputError, with_flags
from thermolib.options import FPS, INSPECT, LOCATE, PLAN, READING, SIMULATE, Option, absolute

RECORDING = "a file, or a folder or zip of frames"
MATERIAL = "such as CFRP, or layers such as paint:0.05,aluminium:1.6"
ROUND_FLAWS = {
    "gap": ("Y,X,WIDTH,DEPTH", "a delamination, in mm; a fifth number is its opening"),
    "hole": ("Y,X,WIDTH,DEPTH", "wall that is missing at the back"),
    "inclusion": ("Y,X,WIDTH,DEPTH,THICKNESS,MATERIAL", "a piece of water, PTFE or the like"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]} (see {self.prog} --help).")


def _add_options(command: argparse.ArgumentParser, options: Mapping[str, Option]) -> None:
    for name, (flag, metavar, words, read, required) in options.items():
        command.add_argument(flag, dest=name, metavar=metavar, help=words, type=read, required=required)


def _add_report_options(command: argparse.ArgumentParser, own: Mapping[str, Option]) -> None:
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder for the report")
    _add_options(command, {**FPS, **READING, **own})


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
    inspect.add_argument("--quick", action="store_true", help="only the verdict, the maps and the lists; no notebook")

    reconstruct = commands.add_parser("reconstruct", help="locate heat sources inside a part")
    reconstruct.add_argument("paths", nargs=1, type=absolute, metavar="RECORDING", help=RECORDING)
    _add_report_options(reconstruct, LOCATE)

    simulate = commands.add_parser("simulate", help="make a labelled film of a part with round flaws")
    simulate.add_argument("material", metavar="MATERIAL", help=MATERIAL)
    simulate.add_argument("--out", type=Path, required=True, metavar="FILE", help="a new .hdf5 file")
    for kind, (form, words) in ROUND_FLAWS.items():
        simulate.add_argument(f"--{kind}", action="append", default=[], metavar=form, help=f"{words}; may be repeated")
    _add_options(simulate, SIMULATE)

    plan = commands.add_parser("plan", help="choose a flash test that finds a given flaw")
    plan.add_argument("material", metavar="MATERIAL", help=MATERIAL)
    _add_options(plan, PLAN)

    commands.add_parser("promote", help="maintainers: take a run into the checkout").add_argument("folder", type=Path)
    return root


def _simulate(material: str, out: Path, **given: Any) -> None:
    from thermolib.simulation import Gap, Hole, Inclusion, disc
    from thermolib.simulation.film import simulate

    flaws = []
    for kind, build in {"gap": Gap, "hole": Hole, "inclusion": Inclusion}.items():
        for text in given.pop(kind):
            words = text.split(",")
            try:
                y, x, width, *below = map(float, words[:5])
                flaws.append(build(disc(y, x, width), *below, *words[5:]))
            except (ValueError, TypeError):
                raise InputError(
                    f"--{kind} takes {ROUND_FLAWS[kind][0]}, in mm with decimal points, not {text!r}."
                ) from None
    simulate(material, flaws=flaws, **given).save(out)
    print(f"Wrote {out}")


def _plan(**given: Any) -> str | None:
    from thermolib.planning import plan

    test = plan(**given)
    if not test.feasible:
        return str(test)
    print(test)
    return None


def _report(command: str, paths: list[str], out: Path, quick: bool = False, **given: Any) -> str | None:
    from thermolib.companion import report

    if len(paths) > 1:
        from thermolib.companion.batch import INDEX, write_reports

        without = write_reports(report.REPORTS[command], paths, given, out, quick)
        print(f"Wrote {out / INDEX}")
        return f"No verdict on {without} of the {len(paths)} recordings." if without else None
    print(f"Wrote {report.write_report(report.REPORTS[command], given | {'path': paths[0]}, out, quick)}")
    valid, verdict = report.verdict_in(out) if command == "inspect" else (True, "")
    return None if valid else verdict


def _dispatch(options: argparse.Namespace) -> str | None:
    """Returns what is to be said if an inspection has no verdict, or if no test can be planned."""
    given = {key: value for key, value in vars(options).items() if value is not None and key != "command"}
    if options.command == "run":
        from thermolib.companion import runner

        settings = (options.profile, options.recompute, dict(options.p), options.scheduler)
        runner.run_notebooks(options.notebooks, options.out, *settings)
    elif options.command == "init":
        from thermolib.companion.lab import copy_notebooks

        copy_notebooks(options.folder)
        print(f"The notebooks are in {options.folder}. Open them with: jupyter lab")
    elif options.command == "promote":
        from thermolib.companion.promotion import promote

        promote(options.folder)
    elif options.command == "simulate":
        _simulate(**given)
    elif options.command == "plan":
        return _plan(**given)
    else:
        return _report(options.command, **given)
    return None


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. Bad input gets one sentence."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a folder's name may hold signs that the console lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)  # collecting garbage less often saves a sixth of the imports' time
    atexit.register(gc.freeze)  # and to collect none on the way out saves a third of a second
    # jsonschema would spend a second on this optional package, which checks web addresses. No notebook needs that.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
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
