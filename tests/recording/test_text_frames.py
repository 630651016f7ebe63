import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermolib import InputError, load
from thermolib.recording.readers.source import Source
from thermolib.recording.readers.text import open_text

FRAME = np.array([[21.5, -3.25, 20.0, 1021.75, 8.5], [19.05, 22.5, 23.0, 0.5, 7.25], [18.0, 24.5, 25.5, 6.5, 2.5]] * 2)
NOISY = np.random.default_rng(0).normal(22, 0.2, (8, 10)).round(1)


def parse(content, encoding="utf-8"):
    stack = open_text(Source("a.csv", io.BytesIO(content.encode(encoding))))
    return np.squeeze(stack.read((slice(None),) * 3))


def text(separator, decimal=".", end="\n", cell="{}", frame=FRAME):
    return "".join(separator.join(cell.format(v).replace(".", decimal) for v in row) + end for row in frame)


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
    "labels of a region": pd.DataFrame(FRAME, range(50, 56), range(100, 105)).to_csv(),
    "labels in millimetres": pd.DataFrame(FRAME, np.arange(6) / 3, np.arange(5) / 3).to_csv(float_format="%.2f"),
    "labels with no corner": pd.DataFrame(FRAME).to_csv(index_label=False),
    "labels with no corner, aligned": pd.DataFrame(FRAME).to_string(),
    "labels in words": pd.DataFrame(FRAME, [f"row {y}" for y in range(6)]).add_prefix("x").to_csv(),
    "decimal commas and comma-space": text(", ", ","),
    "double line ends": text(",", end="\r\r\n"),
    "units in the cells": text(";", cell="{} °C"),
    "row label": "Frame 1," + text(",").replace("\n", "\n,")[:-1],
    "lists": "\n".join(map(str, FRAME.tolist())),
    "tuples": "\r\n".join(str(tuple(row)) for row in FRAME.tolist()),
    "lists of numpy's numbers": "\n".join(str(list(row)) for row in FRAME),
    "lists of strings": "\n".join(str(list(map(str, row))) for row in FRAME.tolist()),
    "labelled lists": "\n".join(f"Row {y}: {row}" for y, row in enumerate(FRAME.tolist())),
    "assigned lists": "\n".join(f"T[{y}] = {row}" for y, row in enumerate(FRAME.tolist())),
    "labels with no separator": "\n".join(f"Row {y}: {row}" for y, row in enumerate(text(", ").splitlines())),
    "lists in quotes": "\n".join(f'"{row}"' for row in FRAME.tolist()),
    "JSON": json.dumps(FRAME.tolist()),
    "indented JSON": json.dumps({"frame": FRAME.tolist()}, indent=2),
    "a printed array": np.array2string(FRAME, max_line_width=30),
    "an array's repr": repr(FRAME.astype("f4")),
    "a C array": "float frame[6][5] = {\n" + "".join(f"  {{{row}}},\n" for row in text(", ").splitlines()) + "};",
    "brackets in the header": "Time [ms] = 3\nROI = [0, 0, 4]\n" + text(","),
    "out of range": text(",").replace("1021.75", ">1021.75").replace("-3.25", "<-3.25"),
    "out of range, spaced": text(" ").replace("1021.75", "> 1021.75").replace("-3.25", "≤ -3.25"),
    "all out of range": text(";", ",", cell=">{}"),
    "a mean in the last row": text(",") + "Mean,1.5,2.5,3.5,4.5\n",
    "a mean in the first row": "Average:;21,5;22,3;19,5;24,5\n" + text(";", ","),
    "several summaries": text("\t") + "\n" + "".join(f"{w}\t1\t5\t2\t4\t3\n" for w in ("Tmin", "MAX", "Std. Dev.")),
    "a summary named at its end": text(",") + "1.5,2.5,3.5,4.5,5.5,Mittelwert\n",
    "a labelled summary": pd.concat([pd.DataFrame(FRAME), pd.DataFrame(FRAME).agg(["mean", "std"])]).to_csv(),
    "summary columns": pd.DataFrame(FRAME).assign(mean=FRAME.mean(axis=1), max=FRAME.max(axis=1)).to_csv(),
    "a summary first, and units": "Mean;a;b;c;d;e;Row\n"
    + "K;" * 6
    + "px\n"
    + "".join(f"3.5;{row};{y}\n" for y, row in enumerate(text(";").splitlines())),
    "a column of remarks": text(",", end=",fine\n"),
    "a padded line of extremes": "Max,25.3,Min,20,\nMean,,,,\n" + text(","),
    "a summary column alone is named": ",,,,,Total\n" + text(",", ",", ',"7,5"\n', '"{}"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_as_people_save_it(form):
    np.testing.assert_array_equal(parse(FORMS[form]), FRAME)


def test_a_ramp_is_not_taken_for_labels():
    ramp = np.add.outer(np.arange(5), np.arange(6))
    content = "\n".join(",".join(map(str, row)) for row in ramp)
    np.testing.assert_array_equal(parse(content), ramp)


def test_a_hot_pixel_is_not_taken_for_a_decimal_comma():
    counts = (4 * NOISY).round()
    counts[3, 5] = 65535
    np.testing.assert_array_equal(parse(text(",", cell="{:.0f}", frame=counts)), counts)


def test_a_header_in_another_encoding_and_a_missing_value():
    frame = parse("Temperatur in °C\n" + text(";").replace("-3.25", ""), "cp1252")
    np.testing.assert_array_equal(frame, np.where(FRAME < 0, np.nan, FRAME))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no table"),
        ("Just words\nand more\n", "no table"),
        (text(",")[:-10], "cut short"),
        (text(",") + "Frame 2\n" + text(",", frame=FRAME[:4]), "4×5 but 1 of a.csv is 6×5"),
        (text(",", ",", cell="{:.1f}", frame=NOISY), "between and inside"),
        (text("\t", cell="{:,.0f}", frame=400 * NOISY), "thousands"),
        (text(",", ","), "between and inside"),
        (text(",") + "Gemiddelde,1.5,2.5,3.5,4.5\n", "Gemiddelde.* pixels or a summary"),
        (str(np.ones((50, 50))), "save it whole"),
        ("987;1,234;990\n1,002;999;998\n", "digit grouping"),
    ],
)
def test_an_ambiguous_or_broken_frame_names_its_cause(content, words):
    with pytest.raises(InputError, match=words):
        parse(content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_the_unit_survives_any_encoding(encoding):
    stack = open_text(Source("a.txt", io.BytesIO(("Unit = °C\n" + text("\t")).encode(encoding))))
    assert stack.unit == "°C" and stack.shape == (1, 6, 5)


@pytest.mark.parametrize(
    ("header", "separator", "decimal", "cell", "frame"),
    [
        ("", ",", ".", "{:06.0f}", 400 * NOISY),
        ("Units = Counts\n", "\t", ".", "{:,.0f}", 400 * NOISY),
        ("Units = Temperature (C)\n", "\t", ",", "{:.3f}", NOISY),
        ("Units = Counts\n", ";", ",", "{:,.0f}", 400 * NOISY),
        ("", ";", ",", "{:.3f}", NOISY),
        ("", "\t", ",", "{:.3f}", NOISY + 273),
    ],
)
def test_three_digits_after_a_comma_are_settled_on_evidence(header, separator, decimal, cell, frame):
    np.testing.assert_allclose(parse(header + text(separator, decimal, cell=cell, frame=frame)), frame)


@pytest.mark.parametrize("missing", ["", "NaN"])
@pytest.mark.parametrize("header", ["", "Time = 1\n"])
@pytest.mark.parametrize("widths", [((1, 0), (1, 0)), ((2, 0), (0, 0)), ((0, 0), (7, 0)), ((1, 2), (1, 2))])
def test_an_empty_border_is_still_a_border(missing, header, widths):
    frame = np.pad(FRAME, widths, constant_values=np.nan)
    np.testing.assert_array_equal(parse(header + text(",", frame=frame).replace("nan", missing)), frame)


def test_a_border_of_nans_at_the_bottom_and_right_is_kept_too():
    frame = np.pad(FRAME, ((0, 1), (0, 2)), constant_values=np.nan)
    np.testing.assert_array_equal(parse(text(",", frame=frame)), frame)


@pytest.mark.parametrize("between", ["Frame {}\n", "\n", ",,,,\n", "\nFrame,{}\n\n"])
def test_all_frames_in_one_file(tmp_path, between):
    frames = FRAME + np.arange(9)[:, None, None]
    (tmp_path / "all.csv").write_text(
        "".join(between.format(n) * (n > 0 or "F" in between) + text(",", frame=f) for n, f in enumerate(frames))
    )
    np.testing.assert_array_equal(load(tmp_path / "all.csv").frames, frames.astype(np.float32))


def test_frames_with_nothing_between_them_get_the_remedy(tmp_path, refusal):
    (tmp_path / "all.csv").write_text(9 * text(","))
    assert "an empty line between frames" in refusal(tmp_path / "all.csv")


@pytest.mark.parametrize("printed", [str, repr, lambda frames: json.dumps(frames.tolist())])
def test_all_frames_in_one_nested_list(printed):
    frames = FRAME + np.arange(9)[:, None, None]
    np.testing.assert_array_equal(parse(printed(frames)), frames)


@given(
    st.integers(0, 10_000), st.sampled_from([",", ";", "\t", " ", ", "]), st.sampled_from([0, 1, 2, 4]), st.booleans()
)
def test_any_table_is_read_back(seed, separator, digits, decimal_comma):
    rng = np.random.default_rng(seed)
    frame = rng.normal(rng.choice([0, 22, 295, 9000]), 10 ** rng.uniform(-1, 2), rng.integers(8, 30, 2)).round(digits)
    decimal = "," if decimal_comma and separator != "," else "."
    np.testing.assert_allclose(parse(text(separator, decimal, cell=f"{{:.{digits}f}}", frame=frame)), frame)


def test_a_real_irbis_export(samples):
    frame = parse((samples / "irbis/frame.txt").read_text())
    assert frame.shape == (164, 1280) and np.isfinite(frame).all() and frame[-1, -1] == 1.899
