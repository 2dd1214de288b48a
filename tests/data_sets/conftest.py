import pytest

import embank


@pytest.fixture(scope="module")
def owner(daemon):
    """A client on the store's own socket, of the module's daemon."""
    with embank.launch([], daemon.store) as client:
        yield client
