"""What a notebook starts with: its profile, its store, and where its figures and claims go."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import pandas as pd
from IPython.display import Markdown, display
from matplotlib.figure import Figure

from thermolib import plotting
from thermolib.claims import COLUMNS, SHIPPED_CLAIMS, merged, read_claims, update_claims
from thermolib.errors import InputError
from thermolib.folders import claim_folder
from thermolib.store import Job, Result, Store, read_result, shipped_weights, write_atomically
from thermolib.studies.profiles import PROFILES

Verdict = Literal["agrees", "differs", "inconclusive", "illustration"]


def verdict(differences: pd.Series, at_least: float = 0.0) -> Verdict:
    """For "the difference exceeds `at_least`", from one value per seed: it must hold for all, or for none."""
    holds = differences > at_least
    return "agrees" if holds.all() else "inconclusive" if holds.any() else "differs"


class Run:
    def __init__(self, notebook: str, profile: str, recompute: bool, out: str) -> None:
        if profile not in PROFILES:
            raise InputError(f"There is no profile {profile!r}: choose from {', '.join(PROFILES)}.")
        self.notebook, self.profile, self.out = notebook, PROFILES[profile], Path(out)
        claim_folder(self.out)
        self.store = Store(self.out / "store", recompute)
        self._claims: list[list[str]] = []
        self._trained: dict[str, str] = {}

    def figure(self, figure: Figure, name: str) -> None:
        """Shows the figure, and saves it as figures/NAME.png."""
        if self.profile.name == "smoke":
            figure.text(0.5, 0.5, "smoke run: not a result", size=26, color="red", alpha=0.5, ha="center")
        plotting.show(figure, self.out / "figures" / f"{name}.png")

    def table(self, table: pd.DataFrame, name: str) -> None:
        """Shows the table, and saves it as figures/NAME.csv."""
        write_atomically(self.out / "figures" / f"{name}.csv", table.to_csv(lineterminator="\n").encode())
        plotting.show_table(table)

    def weights(self, jobs: Mapping[str, Job]) -> dict[str, Result]:
        """The shipped networks; or those that `jobs` train, when recomputing or at the paper's scale."""
        if not self.store.recompute and self.profile.name != "paper":
            return {name: shipped_weights(name) for name in jobs}
        self._trained |= {name: job.name for name, job in jobs.items()}
        return dict(zip(jobs, self.store.map(jobs.values()), strict=True))

    def claim(self, item: str, claim: str, reported: str, ours: str, verdict: Verdict, measured: bool = False) -> None:
        """A row of claims.csv. `item` starts with the paper's letter, as in "A Table 2"."""
        data = "measured" if measured else "simulated"
        self._claims.append([*item.split(" ", 1), claim, reported, ours, data, verdict, self.notebook])

    def illustration(self, item: str, shows: str) -> None:
        self.claim(item, shows, "a picture", "our own picture", "illustration")

    def all_claims(self) -> pd.DataFrame:
        """The claims made in this folder, and the shipped ones of notebooks that have not run in it."""
        return merged(read_claims(SHIPPED_CLAIMS), read_claims(self.out / "figures/claims.csv"))

    def finish(self) -> None:
        """Shows and saves the claims, and says where the costly results came from."""
        if self._claims:
            path, claims = self.out / "figures/claims.csv", pd.DataFrame(self._claims, columns=COLUMNS)
            if self.profile.name == "smoke":
                claims["ours"] += " (smoke run)"
            update_claims(path, claims)
            tested = claims[claims.verdict != "illustration"]
            if len(tested):
                plotting.show_table(tested.set_index("item")[["claim", "reported", "ours", "verdict"]])
        requested, computed = self.store.requested, self.store.computed
        log = {
            "profile": self.profile.name,
            "results": [*requested],
            "computed": len(computed),
            "weights": self._trained,
        }
        write_atomically(self.store.folder / "used" / f"{self.notebook}.json", json.dumps(log).encode())
        if requested:
            machines = {read_result(path)["provenance"]["machine"]["gpu"] or "a CPU" for path in requested.values()}
            fresh = len(computed & requested.keys())
            display(
                Markdown(
                    f"*Profile `{self.profile.name}`: {len(requested) - fresh} costly results were loaded from the "
                    f"store and {fresh} computed now. They were made on {' and '.join(sorted(machines))}. "
                    "Set `recompute = True` to make them all afresh.*"
                )
            )


def start(notebook: str, profile: str = "laptop", recompute: bool = False, out: str = "output") -> Run:
    plotting.use_style()
    return Run(notebook, profile, recompute, out)
