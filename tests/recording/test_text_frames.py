import numpy as np
import pandas as pd
import pytest

from thermolib import InputError
from thermolib.recording.text_frames import parse_frame

FRAME = np.array([[21.5, -3.25, 20.0, 1021.75, 8.5], [19.05, 22.5, 23.0, 0.5, 7.25], [18.0, 24.5, 25.5, 6.5, 2.5]] * 2)


def text(separator, decimal=".", end="\n", cell="{}"):
    return "".join(separator.join(cell.format(v).replace(".", decimal) for v in row) + end for row in FRAME)


FORMS = {
    "commas": text(","),
    "commas and spaces": text(", "),
    "semicolons, decimal commas, CRLF": text(";", ",", "\r\n"),
    "tabs, decimal commas": text("\t", ","),
    "aligned": text(" ", cell="{:9.2f}"),
    "spaces, decimal commas": text(" ", ","),
    "trailing separator": text(";", end=";\n"),
    "quoted decimal commas": text(",", ",", cell='"{}"'),
    "exponents": text(",", cell="{:.6E}"),
    "grouped digits": text(";", cell="{:,.2f}"),
    "some cells quoted": text(",").replace("1021.75", '"1,021.75"').replace("-3.25", "(3.25)"),
    "mark and title": "\ufeffPanel 3, run 2,,,,\n,,,,\n" + text(",") + ",,,,\n\n",
    "title with numbers": "Plate 12; 25.5 °C\nWidth;5\n5;6\n" + text(";", ",") + "End of frame 1\n",
    "IRBIS": "[Settings]\nShotRange=290,000;310,000\nTempUnit=°C\n\n[Data]\n" + text(";", end=";\r\n"),
    "pandas": pd.DataFrame(FRAME).to_csv(),
    "named columns": pd.DataFrame(FRAME).add_prefix("x").to_csv(index=False),
    "row label": "Frame 1," + text(",").replace("\n", "\n,")[:-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_as_people_save_it(form):
    np.testing.assert_array_equal(parse_frame(FORMS[form].encode(), "a.csv")[0], FRAME)


def test_a_ramp_is_not_taken_for_labels():
    ramp = np.add.outer(np.arange(5), np.arange(6))
    content = "\n".join(",".join(map(str, row)) for row in ramp)
    np.testing.assert_array_equal(parse_frame(content.encode(), "a.csv")[0], ramp)


def test_a_header_in_another_encoding_and_a_missing_value():
    frame, _ = parse_frame(("Temperatur in °C\n" + text(";").replace("-3.25", "")).encode("cp1252"), "a.csv")
    np.testing.assert_array_equal(frame, np.where(FRAME < 0, np.nan, FRAME))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no table"),
        ("Just words\nand more\n", "no table"),
        (text(",")[:-10], "cut short"),
        (text(",") + "Frame 2\n" + text(","), "more than one frame"),
        (text(",", ","), "between and inside"),
        ("987;1,234;990\n1,002;999;998\n", "digit grouping"),
    ],
)
def test_an_ambiguous_or_broken_frame_names_its_cause(content, words):
    with pytest.raises(InputError, match=words):
        parse_frame(content.encode(), "a.csv")


def test_a_real_irbis_export(samples):
    frame, settings = parse_frame((samples / "irbis/frame.txt").read_bytes(), "frame.txt")
    assert frame.shape == (int(settings["imageheight"]), int(settings["imagewidth"])) and np.isfinite(frame).all()
