"""The kinds of test, and all that depends on which one a recording shows."""

from typing import Literal, NamedTuple

Kind = Literal["flash", "pulse", "step", "lock-in", "transmission", "missed", "none"]


class Traits(NamedTuple):
    """What the analysis asks about a kind of test."""

    words: str
    code: int = 0  # by which the detector is told the kind
    is_lit: bool = False  # the lamp is on in frames that are analysed
    cools: bool = False  # the filmed face cools once the heating is over
    is_instant: bool = False  # the heat is known to have come all at once
    is_from_behind: bool = False
    is_periodic: bool = False
    is_recognised: bool = True


TRAITS: dict[Kind, Traits] = {
    "flash": Traits("a flash", cools=True, is_instant=True),
    "pulse": Traits("a long pulse", code=1, is_lit=True, cools=True),
    "step": Traits("step heating, which stays on", code=2, is_lit=True),
    "lock-in": Traits("lock-in heating, which rises and falls periodically", code=-2, is_lit=True, is_periodic=True),
    "transmission": Traits(
        "transmission, with the heat coming from the far side", code=-1, is_instant=True, is_from_behind=True
    ),
    "missed": Traits("cooling only, since the heating was over before filming began", cools=True),
    "none": Traits("none that could be recognised", is_recognised=False),
}
