"""The one exception that means "the input is at fault", which commands show without a traceback."""


class InputError(ValueError):
    """Its message is one sentence that names the cause and, where there is one, the remedy."""
