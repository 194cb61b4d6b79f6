"""An HTTP session that trusts the authorities of this system. Import it only to download: requests is slow to load."""

import ssl
import threading
import warnings
from functools import cache
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InsecureRequestWarning

_MAKING = threading.Lock()


class _SystemCertificates(HTTPAdapter):
    """requests knows only its own list, which lacks the authority that a company or a university has installed."""

    def __init__(self) -> None:
        self.context = ssl.create_default_context()
        self.context.load_verify_locations(requests.utils.DEFAULT_CA_BUNDLE_PATH)
        super().__init__()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**pool, "ssl_context": self.context}


def session_for(verify: str | bool) -> requests.Session:
    """Shared, so that connections are used again. It holds no login."""
    with _MAKING:  # Loading the certificates is slow, and threads would each do it.
        return _session(verify)


@cache
def _session(verify: str | bool) -> requests.Session:
    session = requests.Session()
    if verify is True:
        session.mount("https://", _SystemCertificates())
    if verify is False:
        warnings.simplefilter("ignore", InsecureRequestWarning)  # The user's own settings asked for it.
    return session
