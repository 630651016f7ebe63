"""Notebook 16's Gibbs sampler, on a problem that is small enough to add up every picture."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import torch

from thermolib.simulation.sections import Sections


def test_each_squares_energy_is_that_of_its_film(defined_in):
    squares = defined_in("16").Squares(Sections())
    assert squares.energy.numel() == 46_200
    for number in (0, 20_000, 46_199):
        filmed = Sections().film(squares.picture(number)[None]).square().sum()
        torch.testing.assert_close(squares.energy.flatten()[number], filmed, rtol=1e-3, atol=0)


def test_a_sweep_keeps_the_exact_posterior_of_overlapping_squares(defined_in):
    rng = np.random.default_rng(0)
    columns = torch.tensor([[[1.0, 1, 0, 0, 0, 0], [0, 1, 1, 0, 0, 0], [0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 1, 1]]])
    film = torch.tensor(rng.normal(size=(6, 6))).float()
    record, variance = film @ columns[0, 1] + torch.tensor(rng.normal(size=6)).float(), 3.0
    squares = SimpleNamespace(
        rows=torch.ones(1, 1, 1),
        columns=columns,
        energy=(columns @ film.T).square().sum(dim=2)[None],
        picture=lambda number: columns[0, number][None],
        normal=lambda x: x @ film.T @ film,
    )
    states = [list(chosen) for count in range(1, 6) for chosen in product(range(4), repeat=count)]
    pictures = torch.stack([columns[0, state].amax(dim=0) for state in states])
    prior = torch.tensor([4.0 ** -len(state) for state in states])
    posterior = (prior.log() - (pictures @ film.T - record).square().sum(dim=1) / 2 / variance).double().softmax(dim=0)

    redraw, ends, draws = defined_in("16").redraw, [], 2000
    for start in rng.choice(len(states), draws, p=posterior.numpy()):
        slots = torch.zeros(5, 1, 6)
        slots[rng.permutation(5)[: len(states[start])], 0] = columns[0, states[start]]
        for slot in range(5):
            redraw(squares, (film.T @ record)[None], variance, slots, slot, rng)
        ends.append(slots.amax(dim=0)[0])
    # The draws are independent, so this is four standard errors.
    np.testing.assert_allclose(torch.stack(ends).mean(dim=0), posterior @ pictures.double(), atol=2 / draws**0.5)
