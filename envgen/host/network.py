"""How this user reaches the network: mirrors, proxies, certificates and logins, from conda's and pip's settings."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

from envgen.host.addresses import expanded
from envgen.host.condarc import channels_in_settings, conda_settings
from envgen.host.indexes import indexes_in_settings
from envgen.host.logins import Login, login_in, netrc_logins, saved_logins
from envgen.host.pip_settings import certificates, pip_settings
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError

if TYPE_CHECKING:
    import requests

# A server that sends nothing for so long has stalled. A mirror that must first fetch a file itself can take 25 s.
SILENT_SECONDS = 40
MAX_REDIRECTS = 10
CHUNK_BYTES = 2**18
_NO = ("false", "no", "off", "0", "<false>")
_SYSTEM_CERTIFICATES = ("true", "yes", "on", "1", "truststore", "<system>", "")


class Unreachable(Exception):
    """A download failed. The text is a few words, such as "HTTP 404", and holds no address."""

    def __init__(self, reason: str, *, status: int | None = None, stalled: bool = False, retry_after: int = 0) -> None:
        super().__init__(reason)
        self.status, self.stalled = status, stalled
        self.retry_after = retry_after  # The seconds that the server asked to be left alone for.


class Network:
    """Reads the user's settings once. `manager`, wherever it is asked for, is "conda" or "pip"."""

    def __init__(self) -> None:
        self.conda, self.pip = conda_settings(), pip_settings()

    def channels_named(self, channel: str) -> list[str]:
        """The channels that one name stands for. That is the name itself, unless the user has made it a group."""
        groups = self.conda.get("custom_multichannels", {})
        if isinstance(groups.get(channel), list):
            return list(groups[channel])
        if channel == "defaults":
            return list(self.conda.get("default_channels") or [channel])
        return [channel]

    def channel_addresses(self, channel: str) -> list[str]:
        """Where a channel is served for this user, best first. The addresses may hold credentials."""
        if "://" in channel:
            return [expanded(channel).rstrip("/")]
        if channel.startswith((".", "~")) or Path(channel).is_absolute():
            return [Path(os.path.realpath(os.path.expanduser(channel))).as_uri()]  # noqa: PTH111
        mirrors = self.conda.get("mirrored_channels", {}).get(channel, [])
        # envgen speaks HTTP, and not the protocol of container registries.
        mirrors = [mirror.rstrip("/") for mirror in mirrors if str(mirror).startswith(("http", "file"))]
        custom = self.conda.get("custom_channels", {})
        host = custom.get(channel) or custom.get(channel.partition("/")[0]) or self.conda.get("channel_alias")
        # A host that the user chose goes first: Miniforge ships a list of public mirrors that nobody asked for.
        chosen = [f"{str(host).rstrip('/')}/{channel}"] if host else []
        return list(dict.fromkeys([*chosen, *mirrors])) or [f"{_public_host()}/{channel}"]

    def addresses(self, url: str, manager: str) -> list[str]:
        """Where to try a locked file. One of a public channel comes from the user's mirrors of that channel."""
        url = expanded(url)
        if manager != "conda" or not url.startswith(_public_host() + "/"):
            return [url]
        channel, *file = url.removeprefix(_public_host() + "/").rsplit("/", 2)
        mirrored = ["/".join([address, *file]) for address in self.channel_addresses(channel)]
        return list(dict.fromkeys([*mirrored, url]))

    def proxies(self, manager: str) -> dict[str, str]:
        """By scheme, or by scheme://host. Variables such as HTTPS_PROXY apply where these are silent."""
        condas = dict(self.conda.get("proxy_servers", {}))
        pips = dict.fromkeys(("http", "https"), self.pip["proxy"]) if self.pip.get("proxy") else {}
        if manager == "pip":
            return pips
        # Someone who has never had a conda has told only pip.
        return condas or ({} if self.conda else pips)

    def certificates(self, manager: str) -> str | bool:
        """A file or folder of authorities, True for the system's, or False where the user has turned checking off."""
        if manager == "conda":
            chosen = self.conda.get("ssl_verify", "")
            if chosen.lower() in _NO:
                return False
            chosen = self.conda.get("cacert_path") or chosen
            if chosen.lower() not in _SYSTEM_CERTIFICATES:
                return _existing(chosen)
        chosen = certificates(self.pip)
        return _existing(chosen) if chosen else True

    def get(
        self, url: str, manager: str, headers: Mapping[str, str] | None = None, *, timeout: float | None = None
    ) -> "requests.Response":
        """A good answer from one HTTP address, with its body still to be read. Raises Unreachable.

        It tries once. `timeout` is the seconds of silence that it bears, if not SILENT_SECONDS.
        """
        first = urlsplit(url)
        login = self._login_for(url)
        if login and login.token and not first.path.startswith("/t/"):
            url = first._replace(path=f"/t/{login.token}{first.path}").geturl()
        # Redirects are followed here, because requests would give each new host the `default` login of .netrc.
        for _ in range(MAX_REDIRECTS):
            reply = self._ask(url, manager, headers or {}, login, timeout or SILENT_SECONDS)
            if reply.ok and not reply.is_redirect:
                return reply
            reply.close()
            if not reply.is_redirect:
                raise _refusal(reply)
            try:
                url = urljoin(url, reply.headers["Location"])
            except ValueError:
                raise Unreachable("it redirects to a malformed address") from None
            if first.scheme == "https" and urlsplit(url).scheme != "https":
                login = None  # It would travel unencrypted.
            elif not (login and login.covers(url)):
                login = self._login_for(url)
        raise Unreachable("it redirects without end")

    def _ask(
        self, url: str, manager: str, headers: Mapping[str, str], login: Login | None, timeout: float
    ) -> "requests.Response":
        """One request, with that login and no other."""
        import requests

        from envgen.host.session import session_for

        def log_in(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if login and login.authorization:
                request.headers["Authorization"] = login.authorization
            return request

        parts = urlsplit(url)
        verify = self.certificates(manager)
        if manager == "pip" and {parts.hostname, parts.netloc} & set(self.pip.get("trusted-host", "").split()):
            verify = False
        try:
            return session_for(verify).get(
                url,
                headers={"Accept-Encoding": "identity", **headers},
                auth=log_in,  # Also with no login, or requests would look in .netrc itself.
                allow_redirects=False,
                stream=True,
                timeout=timeout,
                verify=verify,
                proxies=self.proxies(manager),
                cert=self._client_certificate(manager),
            )
        except (OSError, ValueError) as error:  # The errors of requests are among these.
            raise unreachable(error, timeout) from None

    def chunks(self, url: str, manager: str) -> Iterator[bytes]:
        """The bytes at one address, which may be a file: one. Raises Unreachable."""
        from urllib.request import url2pathname

        try:
            if url.startswith("file:"):
                with Path(url2pathname(urlsplit(url).path)).open("rb") as file:
                    yield from iter(lambda: file.read(CHUNK_BYTES), b"")
            else:
                with self.get(url, manager) as reply:
                    yield from reply.iter_content(CHUNK_BYTES)
        except OSError as error:  # Those of requests are among them.
            raise unreachable(error) from None

    def _client_certificate(self, manager: str) -> Any:
        if manager == "pip":
            return self.pip.get("client-cert")
        certificate, key = self.conda.get("client_ssl_cert"), self.conda.get("client_ssl_cert_key")
        return (certificate, key) if certificate and key else certificate

    def _login_for(self, url: str) -> Login | None:
        """The login that the address carries, or else the one that the user keeps for its place."""
        written = login_in(url)
        if written and written.authorization:
            return written
        return next((login for login in self._logins if login.covers(url)), None)

    @cached_property
    def _logins(self) -> list[Login]:
        """A lock holds no credentials, so its addresses get those of the settings again. ~/.netrc comes last."""
        sources = self._addresses_in_settings()
        logins = [*filter(None, map(login_in, sources)), *saved_logins()]
        logins.sort(key=lambda login: -len(login.place))
        return [*logins, *netrc_logins(sources)]

    def configured_addresses(self) -> list[str]:
        """Those of the user's own settings, and conda's public host. They may hold credentials."""
        return [*self._addresses_in_settings(), _public_host()]

    def _addresses_in_settings(self) -> list[str]:
        """The channels, mirrors and indexes that the user's own settings name."""
        return [*channels_in_settings(self.conda), *indexes_in_settings()]


def _public_host() -> str:
    """Where conda's clients look for a channel that is given by name."""
    from rattler import Channel

    return str(Channel("name").base_url).removesuffix("/name/")


def _existing(certificates: str) -> str:
    path = os.path.expanduser(certificates)  # noqa: PTH111
    if not Path(path).exists():
        raise EnvgenError(LockCode.BAD_SETTINGS, f"Your settings name the certificates {path}, which do not exist.")
    return path


def _refusal(reply: "requests.Response") -> Unreachable:
    status, wait = reply.status_code, reply.headers.get("Retry-After", "")
    if not wait.isdecimal():
        return Unreachable(f"HTTP {status}", status=status)
    return Unreachable(f"HTTP {status}, try again in {wait} s", status=status, retry_after=int(wait))


def unreachable(error: OSError | ValueError, timeout: float | None = None) -> Unreachable:
    """The error of a request or of a read, in a few words that hold no address."""
    import requests

    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return Unreachable(f"no answer for {timeout or SILENT_SECONDS:g} s", stalled=True)
    if isinstance(error, requests.exceptions.SSLError):
        return Unreachable("its certificate is not trusted")
    if isinstance(error, requests.exceptions.ProxyError):
        return Unreachable("the proxy refused")
    if isinstance(error, ValueError):
        return Unreachable("its address is malformed")
    if isinstance(error, requests.RequestException):
        return Unreachable("the connection failed")
    return Unreachable(error.strerror or "it cannot be read", status=404)
