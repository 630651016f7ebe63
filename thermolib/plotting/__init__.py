"""The notebooks' shared look."""

from thermolib.plotting.display import (
    COLOURS,
    WIDTH,
    error_curves,
    legend_beside,
    mean_and_spread,
    palette,
    say,
    show,
    show_table,
    use_style,
)
from thermolib.plotting.dragging import slider
from thermolib.plotting.drawings import flow, induction_test, lamp_test
from thermolib.plotting.images import gallery, outline, sections, thumbnails
from thermolib.plotting.networks import tensor_chain, u_net
from thermolib.plotting.volumes import solids, views
