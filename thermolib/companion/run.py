"""What a notebook starts with: its profile, its store, and where its figures and claims go."""

import json
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from thermolib import plotting
from thermolib.benchmark.workspace import Workspace
from thermolib.companion import claims
from thermolib.companion.film import to_animated_png
from thermolib.companion.folders import claim_folder
from thermolib.folders import locked, write_file
from thermolib.plotting.display import show_png, to_png
from thermolib.store.files import write_atomically


class Run(Workspace):
    """A notebook's workspace, which also saves its figures, tables and claims under `out`/figures."""

    def __init__(self, notebook: str, profile: str, recompute: bool, out: str) -> None:
        super().__init__(profile, out, recompute)
        claim_folder(self.out)
        self.notebook = notebook
        self._claims: list[dict[str, str]] = []
        self._log = self.store.folder / "used" / f"{notebook}.json"
        self._log.unlink(missing_ok=True)  # it vouches for the figures, which are about to change

    def figure(self, figure: Figure, name: str, caption: str = "") -> None:
        """Shows the figure above its `caption`, and saves it as figures/NAME.png."""
        self._publish(to_png(self._stamped(figure)), name, caption)

    def film(
        self, figure: Figure, update: Callable[[int], object], moments: Iterable[int], name: str, caption: str
    ) -> None:
        """As `figure`, for a film with a frame for each of `moments`. `update(moment)` sets the figure to one."""
        self._publish(to_animated_png(self._stamped(figure), update, moments), name, caption)

    def _stamped(self, figure: Figure) -> Figure:
        if self.profile.name == "smoke":
            figure.text(0.5, 0.5, "smoke run: not a result", size=26, color="red", alpha=0.5, ha="center")
        return figure

    def _publish(self, png: bytes, name: str, caption: str) -> None:
        show_png(png, alt=caption or name.replace("_", " "))
        write_file(self.out, f"figures/{name}.png", png)
        if caption:
            plotting.say(f"*{caption}*")

    def save_table(self, table: pd.DataFrame, name: str) -> None:
        """Saves the table as figures/NAME.csv."""
        write_file(self.out, f"figures/{name}.csv", table.to_csv(lineterminator="\n").encode())

    def table(self, table: pd.DataFrame, name: str) -> None:
        """Shows the table, and saves it as figures/NAME.csv."""
        self.save_table(table, name)
        plotting.show_table(table)

    def claim(
        self,
        item: str,
        claim: str,
        values: ArrayLike,
        unit: str,
        scope: str,
        reported: float | str,
        *,
        least: float | None = None,
        margin: float | None = None,
        digits: int = 1,
        measured: bool = False,
    ) -> None:
        """Judges a claim by the rule of docs/protocol.md, for claims.csv. `item` is as in "A Table 2".

        `values` holds a number for each replicate, which the paper says is positive. `reported` is the paper's own.
        If that is words, give the `least` effect that would matter, or the `margin` within which the number is claimed
        to be zero. With the `unit` "×" the values are ratios: their mean is geometric, and the effect is that less 1.
        """
        ratios = unit == "×"
        shown = claims.interval(np.log(values) if ratios else values)
        shown = claims.Interval(*np.exp(shown[:3]), shown.n) if ratios else shown  # type: ignore[call-arg]
        found = claims.Interval(shown.estimate - ratios, shown.low - ratios, shown.high - ratios, shown.n)

        def number(value: float | None, more_digits: int = 0) -> str:
            return "" if value is None or np.isnan(value) else f"{value:z.{digits + more_digits}f}"

        def with_unit(value: float) -> str:
            return f"{number(value)}{'' if unit in ('%', '×') else ' '}{unit}".strip()

        half_claim = least if isinstance(reported, str) else (reported - ratios) / 2
        if half_claim is not None:
            verdict = claims.verdict(found, half_claim)
        elif margin is not None:
            verdict, scope = claims.verdict_on_equality(found, margin), f"{scope}; the margin is {with_unit(margin)}"
        else:
            raise ValueError("A claim that is reported in words needs `least` or `margin`.")
        ours = with_unit(shown.estimate) + f" ({number(shown.low)} to {number(shown.high)})" * (shown.n > 1)
        ours = ours if shown.n else "0 runs so far"
        numbers = {name: number(getattr(found, name), 1) for name in ("estimate", "low", "high")}
        numbers |= {"half_claim": number(half_claim, 1), "unit": "× less 1" if ratios else unit, "n": str(found.n)}
        theirs = reported if isinstance(reported, str) else with_unit(reported)
        self._add(item, claim, measured, reported=theirs, ours=ours, verdict=verdict, scope=scope, **numbers)

    def verdict(self, values: ArrayLike, reported: float) -> str:
        """The word that `claim` would give to a difference that the paper reports as a number. Nothing is recorded."""
        return claims.verdict(claims.interval(values), reported / 2)

    def not_testable(self, item: str, claim: str, reported: str, ours: str, why: str, measured: bool = False) -> None:
        """A row of claims.csv for a claim that rests on something unpublished."""
        self._add(item, claim, measured, reported=reported, ours=ours, verdict="not testable", scope=why)

    def illustration(self, item: str, shows: str, reported: str = "a picture", ours: str = "our own picture") -> None:
        """A row of claims.csv for a picture that claims nothing, or for what is true by construction."""
        self._add(item, shows, False, reported=reported, ours=ours, verdict="illustration")

    def _add(self, item: str, claim: str, measured: bool, **cells: str) -> None:
        paper, item = item.split(" ", 1)
        cells["ours"] += " (smoke run)" * (self.profile.name == "smoke")
        cells |= {"paper": paper, "item": item, "claim": claim, "data": "measured" if measured else "simulated"}
        self._claims.append(dict.fromkeys(claims.COLUMNS, "") | cells | {"notebook": self.notebook})

    def shipped_claims(self) -> pd.DataFrame:
        """thermolib's own claims.csv, as text."""
        return claims.read_claims()

    def your_claims(self) -> pd.DataFrame:
        """The rows of this folder's claims.csv that differ from thermolib's."""
        table = claims.read_claims(self.out / "figures/claims.csv")
        return table[table.origin == claims.YOURS]

    def finish(self) -> None:
        """Shows and saves the claims, and says where the costly results came from."""
        if self._claims:
            table = claims.with_origin(pd.DataFrame(self._claims))
            with locked(self.out):  # another notebook may be adding its own rows
                merged = claims.merged_claims(self.out / "figures/claims.csv", [self.notebook], table)
                write_file(self.out, "figures/claims.csv", merged)
            if len(tested := table[table.verdict != "illustration"]):
                shown = tested.set_index("item")[["claim", "reported", "ours", "verdict", "scope"]]
                plotting.show_table(shown.rename(columns={"ours": "ours (90% interval)"}))
        served, fresh = self.store.served, len(self.store.computed & self.store.served.keys())
        log = {"profile": self.profile.name, "results": [*served], "computed": fresh, "weights": self.shared}
        write_atomically(self._log, json.dumps(log).encode())
        if served:
            machines = sorted({made["machine"]["gpu"] or "a CPU" for made in served.values()})
            loaded = "1 costly result was" if len(served) - fresh == 1 else f"{len(served) - fresh} costly results were"
            plotting.say(
                f"""*Profile `{self.profile.name}`: {loaded} loaded from the store and
                {fresh} computed now. They were made on {" and ".join(machines)}. Set `recompute = True` to make them
                all afresh.*"""
            )


def start(notebook: str, profile: str = "laptop", recompute: bool = False, out: str = "output") -> Run:
    """Begins the notebook called `notebook`: sets the figures' style, and opens the store in the folder `out`.

    `profile` is "smoke", "laptop" or "paper". With `recompute`, no stored result is used.

    >>> from thermolib import start
    >>> run = start("my_notebook", profile="smoke")
    >>> run.profile.seeds
    1
    """
    plotting.use_style()
    return Run(notebook, profile, recompute, out)
