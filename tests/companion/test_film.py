import matplotlib.pyplot as plt
from PIL import Image, ImageSequence

from thermolib import start


def test_a_film_has_its_frames_in_order_and_the_middle_one_as_its_still(tmp_path):
    figure = plt.figure(figsize=(1, 1))
    start("mine", out=tmp_path).film(
        figure, lambda red: figure.set_facecolor((red / 255, 0, 0)), [0, 99, 255], "red", ""
    )
    with Image.open(tmp_path / "figures/red.png") as film:
        assert [frame.convert("RGB").getpixel((5, 5))[0] for frame in ImageSequence.Iterator(film)] == [99, 0, 99, 255]
        assert film.info["loop"] == 0  # for ever
    assert not plt.fignum_exists(figure.number)
