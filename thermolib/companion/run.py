"""What a notebook starts with: its profile, its store, and where its figures and claims go."""

import json

import pandas as pd
from IPython.display import Markdown, display
from matplotlib.figure import Figure

from thermolib import plotting
from thermolib.benchmark.workspace import Workspace
from thermolib.companion.claims import COLUMNS, Verdict, merged_claims
from thermolib.companion.folders import claim_folder
from thermolib.folders import locked, write_file
from thermolib.plotting.display import show_png, to_png
from thermolib.store.files import read_json, write_atomically


class Run(Workspace):
    """A notebook's workspace, which also saves its figures, tables and claims under `out`/figures."""

    def __init__(self, notebook: str, profile: str, recompute: bool, out: str) -> None:
        super().__init__(profile, out, recompute)
        claim_folder(self.out)
        self.notebook = notebook
        self._claims: list[list[str]] = []
        self._log = self.store.folder / "used" / f"{notebook}.json"
        self._log.unlink(missing_ok=True)  # it vouches for the figures, which are about to change

    def figure(self, figure: Figure, name: str, caption: str = "") -> None:
        """Shows the figure above its `caption`, and saves it as figures/NAME.png."""
        if self.profile.name == "smoke":
            figure.text(0.5, 0.5, "smoke run: not a result", size=26, color="red", alpha=0.5, ha="center")
        png = to_png(figure)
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

    def claim(self, item: str, claim: str, reported: str, ours: str, verdict: Verdict, measured: bool = False) -> None:
        """A row of claims.csv. `item` starts with the paper's letter, as in "A Table 2"."""
        data = "measured" if measured else "simulated"
        self._claims.append([*item.split(" ", 1), claim, reported, ours, data, verdict, self.notebook])

    def illustration(self, item: str, shows: str) -> None:
        """A row of claims.csv for a picture of the paper's that claims nothing."""
        self.claim(item, shows, "a picture", "our own picture", "illustration")

    def finish(self) -> None:
        """Shows and saves the claims, and says where the costly results came from."""
        if self._claims:
            claims = pd.DataFrame(self._claims, columns=COLUMNS)
            if self.profile.name == "smoke":
                claims["ours"] += " (smoke run)"
            with locked(self.out):  # another notebook may be adding its own rows
                merged = merged_claims(self.out / "figures/claims.csv", [self.notebook], claims)
                write_file(self.out, "figures/claims.csv", merged)
            tested = claims[claims.verdict != "illustration"]
            if len(tested):
                plotting.show_table(tested.set_index("item")[["claim", "reported", "ours", "verdict"]])
        requested, computed = self.store.requested, self.store.computed
        log = {"profile": self.profile.name, "results": [*requested], "computed": len(computed), "weights": self.shared}
        write_atomically(self._log, json.dumps(log).encode())
        if requested:
            machines = {read_json(path)["machine"]["gpu"] or "a CPU" for path in requested.values()}
            fresh = len(computed & requested.keys())
            display(
                Markdown(
                    f"*Profile `{self.profile.name}`: {len(requested) - fresh} costly results were loaded from the "
                    f"store and {fresh} computed now. They were made on {' and '.join(sorted(machines))}. "
                    "Set `recompute = True` to make them all afresh.*"
                )
            )


def start(notebook: str, profile: str = "laptop", recompute: bool = False, out: str = "output") -> Run:
    """Begins the notebook called `notebook`: sets the figures' style, and opens the store in the folder `out`.

    `profile` is "smoke", "laptop" or "paper". With `recompute`, no stored result is used.

    >>> run = start("my_notebook", profile="smoke")
    >>> run.profile.seeds
    1
    """
    plotting.use_style()
    return Run(notebook, profile, recompute, out)
