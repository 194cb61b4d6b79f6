import pytest

from tests.proof.unlimited import without_tested_limits


@pytest.fixture(autouse=True)
def only_the_matrix(request):
    """The limits at tested versions move with each proof, so only the tests with a table of their own have them."""
    if "table" in request.fixturenames:
        yield
        return
    with without_tested_limits():
        yield
