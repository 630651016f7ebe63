import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermolib import InputError
from thermolib.companion.parameters import convert, declared_parameters, set_parameters

ATOMS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
LITERALS = st.recursive(
    ATOMS | st.sets(ATOMS), lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(ATOMS, inner)
)


def value_of_a(cell, text):
    """What `a` holds in a notebook with that parameters cell, after `-p a TEXT`."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell, metadata={"tags": ["parameters"]})])
    set_parameters(notebook, {"a": convert("a", text, declared_parameters(notebook)["a"])})
    exec(notebook.cells[1].source, names := {})
    return names["a"]


@pytest.mark.parametrize(
    ("cell", "text", "value"),
    [
        ("a = True", "False", False),
        ("a = -3", "4", 4),
        ("a: float = 1", "2", 2.0),
        ("a: float | None = 1.0", "none", None),
        ("a: Optional[str] = None", "1e3", "1e3"),
        ("a: None | str = None", "007", "007"),
        ("a: str | pathlib.Path = 'x'", "2024", "2024"),
        ("a: float | str = 1.0", "auto", "auto"),
        ("a: typing.Union[int, float] = 1", "2.5", 2.5),
        ("a = 'x'", "None", "None"),
        ("a = [1, 2]", "[3, 4]", [3, 4]),
        ("a: List[str] = []", "['x']", ["x"]),
        ("a = (1, 2)", "3,4", (3, 4)),
        ("a = (1, 2)", "[3, 4]", (3, 4)),
        ("a = {}", "{'binning': 2, 1: (2, None)}", {"binning": 2, 1: (2, None)}),
        ("a = None", "2.5", 2.5),
        ("a = None", "plate 7.mat", "plate 7.mat"),
        ("a = None", "__import__('os').getcwd()", "__import__('os').getcwd()"),
        ("a = 2 * 3", "7", 7),
        ("b, a = 1, 2", "5", 5),
        ("b = a = 1.0", "5", 5.0),
        ("%matplotlib inline\n!echo\na = 1", "5", 5),
        ("%%time\na = 1", "5", 5),
    ],
)
def test_a_value_takes_the_type_of_its_parameter(cell, text, value):
    assert repr(value_of_a(cell, text)) == repr(value)


@pytest.mark.parametrize(
    ("cell", "text", "words"),
    [
        ("a = [1]", "3", "a list"),
        ("a = [1]", "'text'", "a list"),
        ("a = [1]", "[print(1)]", "a list"),
        ("a = {1}", "[[2]]", "a set"),
        ("a = {}", "{binning: 2}", "a dict"),
        ("a = 1", "2.5", "a whole number"),
        ("a = 1.0", "inf", "a number"),
        ("a = True", "maybe", "true or false"),
    ],
)
def test_a_value_of_another_type_is_refused(cell, text, words):
    with pytest.raises(InputError, match=f"takes {words}"):
        value_of_a(cell, text)


@given(LITERALS)
def test_any_literal_arrives_as_it_was_written(value):
    assert value_of_a("a = None", repr(value)) == value


@given(st.text() | LITERALS.map(repr))
def test_text_stays_text(text):
    assert value_of_a("a = ''", text) == text
