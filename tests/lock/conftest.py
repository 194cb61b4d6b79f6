import contextlib

import pytest

from tests.lock.servers import serving


@pytest.fixture
def new_server(mirror):
    """Starts one more index on loopback at each call."""
    with contextlib.ExitStack() as servers:
        yield lambda: servers.enter_context(serving())
