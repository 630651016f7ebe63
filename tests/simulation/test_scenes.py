import numpy as np
import pytest
from hypothesis import given, strategies

from thermolib.simulation.conduction import Plate, front_face
from thermolib.simulation.layers import Layers, flash_response
from thermolib.simulation.scenes import random_scene
from thermolib.simulation.video import random_video


@pytest.mark.parametrize("kind", ["hole", "gap"])
def test_the_quick_solver_gives_the_accurate_ones_contrast(kind):
    flaw, faces = np.hypot(*(np.indices((24, 24)) - 11.5)) < 5, np.linspace(0, 1, 21)
    quick = Layers.sound(faces, flaw.shape, (3, 3))
    z = np.sort(np.r_[faces, 0.301])  # a thin, poor conductor stands for the gap
    solid, conducts = np.ones((2, 24, 24, 21))
    if kind == "hole":
        quick.solid[6:, flaw], solid[flaw, 6:] = False, 0
    else:
        quick.resistance[5, flaw], conducts[flaw, 6] = 0.5, 0.001 / 0.5
    energy = np.zeros((24, 24, 22))
    energy[..., 0] = 1
    accurate = front_face(Plate(z, 1 / 3, solid, solid * conducts, solid), energy, 50, 25)
    ours = flash_response(quick, np.ones(flaw.shape), np.linspace(0, 0.5, 501)[1:])[19::20]
    contrasts = [film[2:] / film[2:, :1, :1] - 1 for film in (ours, accurate)]
    assert contrasts[1].max() > 0.3 and np.abs(np.subtract(*contrasts)).max() < 0.04 * contrasts[1].max()


@given(strategies.integers(0, 10_000))
def test_a_scene_is_repeatable_and_its_groups_are_means_of_its_frames(seed):
    scene, again = random_scene(seed, (24, 28)), random_scene(seed, (24, 28))
    np.testing.assert_array_equal(film := scene.film(), again.film())
    assert np.isfinite(film).all() and not scene.plate.labels[~scene.plate.part].any()
    if not (scene.stretched or scene.video or scene.motion.any()):
        last = np.arange(len(film))[-8:]
        assert (scene.film([last])[0] - film[last].mean(axis=0)).std() < scene.noise + 1e-5


@given(strategies.integers(0, 10_000))
def test_a_video_has_whole_grey_levels_and_strays_by_less_than_its_codecs_step(seed):
    rng = np.random.default_rng(seed)
    video, film = random_video(rng, (24, 28), 10, span=1), rng.random((10, 24, 28), np.float32)
    greys = video.of(rng, film, list(np.arange(10)[:, None])) / video.grey
    errors = (greys - film / video.grey)[:, ~video.strokes.any(axis=0)]
    assert np.allclose(greys, np.rint(greys), atol=1e-3) and errors.std() < 0.3 + video.step
