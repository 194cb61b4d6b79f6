import pytest

from tests.releases.index import served


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    yield from served(tmp_path, monkeypatch)
