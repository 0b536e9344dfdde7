"""The endpoints for releases and their assets."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import requests
from github import GithubException

from regress_action.github.retry import NotFoundError, Retrier

TIMEOUT_SECONDS = 60
_PAGE = 100
_READ, _WRITE = "contents: read", "contents: write"
# Tools that ask for a project's latest release must never be given one of these.
_UNOBTRUSIVE = {"prerelease": True, "make_latest": "false"}


@dataclass(frozen=True)
class Asset:
    id: int
    name: str
    size: int
    sha256: str | None
    complete: bool  # False while it is being uploaded, and after an upload that failed
    created_at: float


@dataclass(frozen=True)
class Release:
    id: int
    tag: str
    draft: bool
    immutable: bool
    upload_url: str
    assets: tuple[Asset, ...]


class ReleaseApi:
    """Files move through `requests`: PyGithub uploads with no time-out and downloads a byte at a time."""

    def __init__(
        self, request: Callable[[str, str, dict[str, Any] | None], Any], retry: Retrier, token: str
    ) -> None:
        self._request = request
        self._retry = retry
        self._session = requests.Session()

        def authorize(prepared: requests.PreparedRequest) -> requests.PreparedRequest:
            if token:
                prepared.headers["Authorization"] = f"token {token}"
            return prepared

        # As `auth`, it is not overridden by ~/.netrc, and is dropped on a redirect to another host.
        self._session.auth = authorize

    def pause(self, attempt: int) -> None:
        time.sleep(self._retry.back_off(attempt))

    def require_repository(self) -> None:
        """Tells a repository with no releases from one that is misspelt or hidden."""
        self._get("")

    def by_tag(self, tag: str) -> Release | None:
        """A published release; drafts have no tag yet."""
        try:
            return _release(self._get(f"/releases/tags/{tag}"))
        except NotFoundError:
            return None

    def by_id(self, id: int) -> Release:
        return _release(self._get(f"/releases/{id}"))

    def newest(self) -> list[Release]:
        return [_release(data) for data in self._get(f"/releases?per_page={_PAGE}")]

    def every(self) -> list[Release]:
        return self._pages("/releases", _release)

    def assets(self, release: Release) -> list[Asset]:
        return self._pages(f"/releases/{release.id}/assets", _asset)

    def create(self, tag: str, title: str, body: str, draft: bool) -> Release:
        """At the default branch, the one place where a job's token may always tag.

        A draft's tag must be unique: that is how it is found when the reply is lost.
        """
        fields = {"tag_name": tag, "name": title, "body": body, "draft": draft, **_UNOBTRUSIVE}

        def look() -> Release | None:
            return next((r for r in self.newest() if r.tag == tag), None) if draft else self.by_tag(tag)

        def send() -> Release:
            return _release(self._request("POST", "/releases", fields))

        return self._retry(f"create the release {tag}", _WRITE, send, look)

    def publish(self, draft: Release, tag: str) -> Release:
        fields = {"tag_name": tag, "draft": False, **_UNOBTRUSIVE}

        def look() -> Release | None:
            release = self.by_id(draft.id)
            return None if release.draft else release

        def send() -> Release:
            return _release(self._request("PATCH", f"/releases/{draft.id}", fields))

        return self._retry(f"publish the release {tag}", _WRITE, send, look)

    def delete(self, release: Release) -> None:
        self._delete(f"the release {release.tag}", f"/releases/{release.id}")

    def delete_asset(self, asset: Asset) -> None:
        self._delete(asset.name, f"/releases/assets/{asset.id}")

    def upload(self, release: Release, name: str, file: Path) -> Asset:
        """After a lost reply, gives what is there under this name, which may be incomplete."""

        def look() -> Asset | None:
            return next((asset for asset in self.by_id(release.id).assets if asset.name == name), None)

        def send() -> Asset:
            with file.open("rb") as stream:
                reply = self._session.post(
                    release.upload_url,
                    params={"name": name},
                    data=stream if file.stat().st_size else b"",  # an empty stream would be sent chunked
                    headers={"Content-Type": "application/octet-stream"},
                    timeout=TIMEOUT_SECONDS,
                    allow_redirects=False,
                )
            _raise_for_status(reply)
            return _asset(reply.json())

        return self._retry(f"upload {name}", _WRITE, send, look)

    def download(self, asset: Asset, destination: Path) -> None:
        """Writes what is stored, right or wrong. A transfer that is cut is tried again."""
        # The API's address, since the browser's does not take a token.
        url = f"{self._retry.api_url}/repos/{self._retry.repository}/releases/assets/{asset.id}"
        headers = {"Accept": "application/octet-stream", "Accept-Encoding": "identity"}

        def send() -> None:
            with self._session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
                _raise_for_status(reply)
                with destination.open("wb") as stream:
                    for block in reply.iter_content(1 << 20):
                        stream.write(block)
                        if stream.tell() > asset.size:
                            return
                    if stream.tell() < int(reply.headers.get("Content-Length", asset.size)):
                        raise requests.ConnectionError

        self._retry(f"download {asset.name}", _READ, send)

    def _get(self, path: str) -> Any:
        doing = f"read the releases of {self._retry.repository}"
        return self._retry(doing, _READ, lambda: self._request("GET", path, None))

    def _pages(self, path: str, convert: Callable[[Any], Any]) -> list[Any]:
        items: list[Any] = []
        while True:
            page = self._get(f"{path}?per_page={_PAGE}&page={len(items) // _PAGE + 1}")
            items += map(convert, page)
            if len(page) < _PAGE:
                return items

    def _delete(self, what: str, path: str) -> None:
        with suppress(NotFoundError):
            self._retry(f"delete {what}", _WRITE, lambda: self._request("DELETE", path, None))


def _raise_for_status(reply: requests.Response) -> None:
    if reply.status_code >= 300:
        data = reply.json() if reply.content.startswith(b"{") else None
        raise GithubException(reply.status_code, data, dict(reply.headers))


def _asset(data: dict[str, Any]) -> Asset:
    digest = data.get("digest") or ""
    return Asset(
        id=data["id"],
        name=data["name"],
        size=data["size"],
        sha256=digest.removeprefix("sha256:") if digest.startswith("sha256:") else None,
        complete=data["state"] == "uploaded",
        created_at=datetime.fromisoformat(data["created_at"].replace("Z", "+00:00")).timestamp(),
    )


def _release(data: dict[str, Any]) -> Release:
    return Release(
        id=data["id"],
        tag=data["tag_name"],
        draft=data["draft"],
        immutable=bool(data.get("immutable")),
        upload_url=data["upload_url"].partition("{")[0],
        assets=tuple(map(_asset, data["assets"])),
    )
