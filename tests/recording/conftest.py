import pytest

from thermolib import InputError, load


@pytest.fixture(scope="session")
def refusal():
    """The one sentence with which `load` refuses a file."""

    def message(path, **options):
        with pytest.raises(InputError) as caught:
            load(path, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message
