import pytest


@pytest.fixture(autouse=True)
def examples_run_as_if_pasted_into_a_new_python(request):
    """A docstring's example gets none of its module's names, and writes into a scratch folder."""
    if isinstance(request.node, pytest.DoctestItem):
        request.node.dtest.globs = {"__name__": "__main__"}
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
