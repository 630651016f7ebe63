import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from thermolib.heat import slab
from thermolib.reconstruct import migration


@given(st.sampled_from([migration.stolt, migration.saft]), st.integers(4, 30), st.integers(1, 40))
def test_the_adjoint_is_the_adjoint(make, depth, width):
    operator = make(depth, width)
    wave, image = torch.tensor(np.random.default_rng(depth).normal(size=(2, 1, depth, width)))
    assert (operator(wave) * image).sum().item() == pytest.approx(
        (wave * operator.adjoint(image)).sum().item(), abs=1e-9
    )


@pytest.mark.parametrize("place", [(10, 30), (25, 70)])
@pytest.mark.parametrize("method", ["fkmig", "tsaft", "reg_tsaft", "group"])
def test_a_point_source_migrates_to_its_place(method, place, defined_in):
    z, y = np.indices((64, 256))
    wave = slab.virtual_wave(torch.tensor(np.exp(-((z - place[0]) ** 2 + (y - place[1]) ** 2) / 2))[None], 64)
    migrate = {
        "fkmig": migration.stolt(64, 256),
        "tsaft": migration.saft(64, 256),
        "reg_tsaft": migration.regularised_saft,
        "group": lambda wave: defined_in("08").group_sparse_tsaft(wave, side=4, misfit=0.5, iterations=200),
    }[method]
    found = np.unravel_index(migrate(wave).argmax().item(), (64, 256))
    # Summing along hyperbolas ignores a 2-D wave's phase shift, which lifts the peak by up to a pixel.
    assert found[1] == place[1] and abs(found[0] - place[0]) <= (method != "fkmig")


def test_saft_sums_along_the_hyperbola():
    wave, offsets = np.random.default_rng(0).normal(size=(32, 40)), np.arange(-8, 9)
    r = np.hypot(12.5, offsets)
    along = [np.interp(radius, np.arange(32), wave[:, 20 + d]) for radius, d in zip(r, offsets, strict=True)]
    assert migration.saft(32, 40)(torch.tensor(wave)[None])[0, 12, 20] == pytest.approx(
        np.sum(np.hanning(17) * along / r), abs=1e-5
    )
