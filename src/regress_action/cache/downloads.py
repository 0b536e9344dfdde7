"""Files by URL: fetched once into the cache, resumed where cut, and verified."""

import hashlib
import ipaddress
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urljoin, urlsplit

from regress_action import progress
from regress_action.cache.entries import Cache
from regress_action.model.errors import RegressError, UsageError
from regress_action.model.keys import key_of
from regress_action.retrying import Attempts, TryAgainError, network_fault

if TYPE_CHECKING:
    import requests

TOKENS_VARIABLE = "REGRESS_DOWNLOAD_TOKENS"
ATTEMPTS = 5  # in a row that get no further
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60
_CONNECT_AND_READ_SECONDS = 20, 120
_MAX_REDIRECTS = 10
_CHUNK = 2**20
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_HF_URL = re.compile(
    r"hf://(?:models/)?(?P<repository>(?:datasets/|spaces/)?[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+))?/(?P<path>.*[^/])",
    re.IGNORECASE,
)

Origin = tuple[str, int]


def fetch(url: str, sha256: str | None, cache: Cache, environ: Mapping[str, str]) -> Path:
    """Gives the file, which has its own name and is read-only."""
    address = resolve(url, environ)
    name = _file_name(address)

    def fill(entry: Path) -> None:
        digest = _Download(address, sha256, entry / name, _tokens(environ)).complete()
        cache.digests.note(entry / name, digest)

    key = key_of(sha256 or address, name)
    try:
        entry = cache.ensure("downloads", key, fill, resume=True)
    except OSError as error:
        raise RegressError(
            f"Cannot save {_shown(address)} in {cache.root}: {error.strerror}.",
            "Make room with `regress cache --prune SIZE`, or set REGRESS_CACHE to another folder.",
        ) from None
    return entry / name


def resolve(url: str, environ: Mapping[str, str]) -> str:
    """The address to ask for. Raises UsageError where that is not allowed."""
    url = url.strip()
    if url.lower().startswith("hf://"):
        parts = _HF_URL.fullmatch(url)
        if not parts:
            raise UsageError(f"`{url}` names no file.", "Write hf://OWNER/REPOSITORY[@REVISION]/PATH.")
        revision, path = quote(unquote(parts["revision"] or "main"), safe=""), quote(parts["path"], safe="/%")
        url = f"{_hub(environ)}/{parts['repository']}/resolve/{revision}/{path}"
    if not _is_allowed(url, from_loopback=True):
        raise UsageError(
            f"Cannot download `{_shown(url)}`: it is not a valid https:// or hf:// address.",
            "Plain http:// is taken only for this machine (localhost).",
        )
    return url


def _hub(environ: Mapping[str, str]) -> str:
    return (environ.get("HF_ENDPOINT") or "https://huggingface.co").strip().rstrip("/")


def _origin(url: str) -> Origin:
    """Raises ValueError. Parsed as the connection will be, so that the two cannot differ on the host."""
    from urllib3.util import parse_url

    parts = parse_url(url)
    return (parts.host or "").strip("[]"), parts.port or (443 if parts.scheme == "https" else 80)


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _is_allowed(url: str, from_loopback: bool) -> bool:
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or "\\" in parts.netloc:
            return False
    except ValueError:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and from_loopback and _is_loopback(url))


def _shown(url: str) -> str:
    """Without the password and the query, which can be secret."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split("[?#]", url)[0])


def _file_name(url: str) -> str:
    name = unquote(urlsplit(url).path).rpartition("/")[2]
    # The entry's own files start with a dot; `@`, `=` and `,` mean something in tools' arguments.
    return re.sub(r"[^A-Za-z0-9._+-]", "_", name)[-200:].lstrip(".") or "file"


def _tokens(environ: Mapping[str, str]) -> dict[Origin, str]:
    entries = environ.get(TOKENS_VARIABLE, "").replace(",", " ").split()
    tokens = {}
    try:
        if token := environ.get("HF_TOKEN", "").strip():
            tokens[_origin(_hub(environ))] = token
        for entry in entries:
            host, token = entry.split("=", 1)
            tokens[_origin(host if "://" in host else f"https://{host}")] = token
        if not all(host and re.fullmatch(r"[!-~]*", token) for (host, _), token in tokens.items()):
            raise ValueError
    except ValueError:
        raise UsageError(
            f"{TOKENS_VARIABLE} or HF_TOKEN is malformed.",
            f"{TOKENS_VARIABLE} is a list of HOST=TOKEN or HOST=USER:PASSWORD; a token has no spaces.",
        ) from None
    return tokens


class _Download:
    def __init__(self, url: str, sha256: str | None, path: Path, tokens: Mapping[Origin, str]) -> None:
        self._url, self._sha256, self._path, self._tokens = url, sha256, path, tokens
        self._partial = path.with_name(".partial")
        self._version = path.with_name(".version")  # The server's name for the content of `.partial`.
        self._failed = f"Could not download {_shown(url)}"

    def complete(self) -> str:
        progress.say(f"Downloading {_shown(self._url)}")
        attempts, furthest = Attempts(ATTEMPTS, _FIRST_WAIT), 0
        while True:
            try:
                digest = self._attempt()
                break
            except TryAgainError as error:
                if self._size() > furthest:
                    attempts.failures, furthest = 0, self._size()
                if not attempts.wait_for_next(error, self._failed):
                    raise RegressError(
                        f"{self._failed}: {error} ({ATTEMPTS} attempts).",
                        "Check the address and the network, then run again; the download resumes.",
                    ) from None
        self._partial.replace(self._path)
        self._path.chmod(0o444)  # Cases share it.
        self._version.unlink(missing_ok=True)
        return digest

    def _size(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def _attempt(self) -> str:
        import requests
        import urllib3

        version = self._version.read_text() if self._version.exists() else ""
        # With nothing to show that the rest belongs to the start, a file is fetched whole.
        start = self._size() if version or self._sha256 else 0
        headers = {"Accept-Encoding": "identity", "User-Agent": "regress-action"}
        if start:
            headers |= {"Range": f"bytes={start}-"} | ({"If-Range": version} if version else {})
        try:
            with requests.Session() as session, self._open(session, headers) as response:
                start = self._start_of(response, start, version)
                digest = self._save(response, start)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise network_fault(error, self._failed) from None
        except ValueError:
            raise RegressError(
                f"{self._failed}: it leads to an address that is not valid.", "Check the address."
            ) from None
        if self._sha256 and digest != self._sha256:
            self._partial.unlink()
            if start:
                raise TryAgainError("its parts do not fit together")
            raise RegressError(
                f"{_shown(self._url)} has sha256 {digest}, but the suite says {self._sha256}.",
                "If the file was meant to change, update `sha256`.",
            )
        return digest

    def _open(self, session: "requests.Session", headers: Mapping[str, str]) -> "requests.Response":
        """Follows redirects by hand, so that each address is checked and gets only its own token."""
        url = self._url
        for _ in range(_MAX_REDIRECTS):
            response = session.get(
                url,
                headers=headers,
                auth=self._authorize if self._tokens.get(_origin(url)) else None,
                stream=True,
                allow_redirects=False,
                timeout=_CONNECT_AND_READ_SECONDS,
            )
            if not response.is_redirect:
                return response
            response.close()
            source, url = url, urljoin(url, response.headers["Location"])
            if not _is_allowed(url, from_loopback=_is_loopback(source)):
                raise RegressError(
                    f"{self._failed}: it redirects to {_shown(url)}, which is not https.",
                    "Use an address that is https all the way.",
                )
        raise RegressError(f"{self._failed}: more than {_MAX_REDIRECTS} redirects.", "Check the address.")

    def _authorize(self, request: "requests.PreparedRequest") -> "requests.PreparedRequest":
        from requests.auth import HTTPBasicAuth

        token = self._tokens[_origin(str(request.url))]
        if ":" in token:
            HTTPBasicAuth(*token.split(":", 1))(request)
        else:
            request.headers["Authorization"] = f"Bearer {token}"
        return request

    def _start_of(self, response: "requests.Response", asked: int, version: str) -> int:
        """Where in the file the response's body starts. Raises where it is not the file."""
        status, headers = response.status_code, response.headers
        if asked and status in (206, 416):
            fits = headers.get("Content-Range", "").startswith(f"bytes {asked}-")
            if fits and _version_of(response) in (version, ""):
                return asked
            self._partial.unlink()
            raise TryAgainError("the server does not resume it")
        if status in _PASSING_STATUSES:
            asked_wait = headers.get("Retry-After", "")
            wait = min(float(asked_wait), _LONGEST_WAIT) if asked_wait.isdecimal() else 0
            raise TryAgainError(f"HTTP {status}", wait or None)
        if status != 200:
            raise RegressError(
                f"{self._failed}: HTTP {status}.",
                f"Check the address. For a private file, set HF_TOKEN or {TOKENS_VARIABLE}=HOST=TOKEN.",
            )
        is_page = headers.get("Content-Type", "").startswith("text/html")
        if is_page and not self._sha256 and self._path.suffix not in (".html", ".htm"):
            raise RegressError(
                f"{self._failed}: the server sent a web page, not the file.",
                "Use the file's raw address. If this is the file, give its `sha256`.",
            )
        return 0

    def _save(self, response: "requests.Response", start: int) -> str:
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() and not _is_encoded(response) else None
        digest = hashlib.sha256()
        with (
            self._partial.open("r+b" if start else "w+b") as file,
            progress.bar(self._path.name, total) as advance,
        ):
            if not start:
                self._version.write_text(_version_of(response))
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
            advance(start)
            for chunk in response.iter_content(_CHUNK):
                file.write(chunk)
                digest.update(chunk)
                advance(len(chunk))
            if total is not None and file.tell() != total:
                raise TryAgainError("the connection closed early")
        return digest.hexdigest()


def _is_encoded(response: "requests.Response") -> bool:
    return response.headers.get("Content-Encoding", "identity") != "identity"


def _version_of(response: "requests.Response") -> str:
    """What `If-Range` takes; empty where the server gives nothing that it can be trusted with."""
    tag = response.headers.get("ETag", "")
    if _is_encoded(response) or tag.startswith("W/"):
        return ""
    return tag or response.headers.get("Last-Modified", "")
