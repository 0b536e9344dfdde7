"""The operations that the stand-in for GitHub serves, by their names in the OpenAPI description."""

import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from standins.github.description import Lasting
from standins.github.state import BOT, Pull, Status

COMMENT_LIMIT = 65536
LISTED_RELEASES = 1000
OPERATIONS = {}


class Refusal(Exception):
    def __init__(self, status, message, headers=None, **detail):
        self.status, self.headers = status, headers or {}
        self.body = {"message": message, "documentation_url": ""} | ({"errors": [detail]} if detail else {})


def invalid(resource, field, message=None):
    detail = {"code": "custom", "message": message} if message else {"code": "already_exists"}
    return Refusal(422, "Validation Failed", resource=resource, field=field, **detail)


@dataclass
class Call:
    github: Any
    repository: Any
    token: Any
    path: str
    variables: dict
    query: dict
    body: Any
    wants_file: bool
    cut_short: bool
    reply_headers: dict = field(default_factory=dict)

    @property
    def url(self):
        return f"{self.github.url}/repos/{self.repository.name}"

    @property
    def page_url(self):
        return f"{self.github.server_url}/{self.repository.name}"

    def may(self, scope, access):
        ours = self.token and self.repository.name in self.token.repositories
        granted = self.token.permissions.get(scope) if ours else None
        if access == "write":
            return granted == "write"
        return not self.repository.private or granted in ("read", "write") or (ours and scope == "metadata")

    def require(self, scope, access):
        if not self.may(scope, access):
            raise Refusal(403, "Resource not accessible by integration")

    def one(self, items, attribute, variable):
        for item in items:
            if str(getattr(item, attribute)) == self.variables[variable]:
                return item
        raise Refusal(404, "Not Found")

    def page(self, items, show, most=None):
        size, number = min(int(self.query.get("per_page", 30)), 100), int(self.query.get("page", 1))
        if most and (number - 1) * size >= most:
            raise Refusal(422, f"Only the first {most} results are available.")
        if number * size < len(items):
            query = urlencode(self.query | {"page": number + 1})
            self.reply_headers["Link"] = f'<{self.github.url}{self.path}?{query}>; rel="next"'
        return 200, [show(self, item) for item in items[(number - 1) * size : number * size]]


def operation(name, needs=None):
    def register(function):
        OPERATIONS[name] = (function, needs)
        return function

    return register


def _user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


@operation("users/get-authenticated")
def _get_user(call):
    if not call.token:
        raise Refusal(401, "Requires authentication")
    if call.token.login == BOT:
        raise Refusal(403, "Resource not accessible by integration")
    return 200, _user(call.token.login) | {"user_view_type": "private"}


def _repository(name):
    owner, short = name.split("/")
    return {"full_name": name, "name": short, "owner": _user(owner), "default_branch": "main"}


@operation("repos/get", "metadata: read")
def _get_repository(call):
    return 200, _repository(call.repository.name) | {"private": call.repository.private, "url": call.url}


# Issues and comments


def _scope(issue):
    return "pull-requests" if isinstance(issue, Pull) else "issues"


def _numbered(call, access):
    issue = call.one(call.repository.issues + call.repository.pulls, "number", "issue_number")
    call.require(_scope(issue), access)
    return issue


def _text(call):
    if len(call.body.get("body") or "") > COMMENT_LIMIT:
        raise invalid("IssueComment", "body", f"Body is too long (maximum is {COMMENT_LIMIT} characters)")
    return call.body.get("body")


def _comment(call, comment):
    url = f"{call.url}/issues/comments/{comment.id}"
    return {"id": comment.id, "url": url, "body": comment.body, "user": _user(comment.author)}


def _own_comment(call):
    issues = call.repository.issues + call.repository.pulls
    comment = call.one([comment for issue in issues for comment in issue.comments], "id", "comment_id")
    issue = next(issue for issue in issues if comment in issue.comments)
    call.require(_scope(issue), "write")
    return issue, comment


@operation("issues/list-comments")
def _list_comments(call):
    return call.page(_numbered(call, "read").comments, _comment)


@operation("issues/create-comment")
def _create_comment(call):
    return 201, _comment(call, _numbered(call, "write").comment(_text(call), call.token.login))


@operation("issues/update-comment")
def _update_comment(call):
    _, comment = _own_comment(call)
    comment.body = _text(call)
    comment.edits += 1
    return 200, _comment(call, comment)


@operation("issues/delete-comment")
def _delete_comment(call):
    issue, comment = _own_comment(call)
    issue.comments.remove(comment)
    return 204, None


def _issue(call, issue):
    is_pull = isinstance(issue, Pull)
    return {
        "number": issue.number,
        "title": issue.title,
        "body": issue.body,
        "user": _user(issue.author),
        "state": "open" if issue.open else "closed",
        "url": f"{call.url}/issues/{issue.number}",
        "html_url": f"{call.page_url}/{'pull' if is_pull else 'issues'}/{issue.number}",
    } | ({"pull_request": {}} if is_pull else {"labels": [{"name": name} for name in issue.labels]})


def _in_state(call, issues):
    state = call.query.get("state", "open")
    chosen = [issue for issue in issues if state == "all" or issue.open == (state == "open")]
    return sorted(chosen, key=lambda issue: -issue.number)


@operation("issues/list-for-repo", "issues: read")
def _list_issues(call):
    labels = set(filter(None, call.query.get("labels", "").split(",")))
    issues = _in_state(call, call.repository.issues + call.repository.pulls)
    return call.page([issue for issue in issues if labels <= set(issue.labels)], _issue)


@operation("issues/create", "issues: write")
def _create_issue(call):
    if len(call.body["title"]) > 256:
        raise invalid("Issue", "title", "title is too long (maximum is 256 characters)")
    labels = call.body.get("labels", [])
    issue = call.repository.open_issue(call.body["title"], _text(call), call.token.login, labels)
    return 201, _issue(call, issue)


@operation("issues/update")
def _update_issue(call):
    issue = _numbered(call, "write")
    issue.body = _text(call) or issue.body
    if "state" in call.body:
        issue.open = call.body["state"] == "open"
    return 200, _issue(call, issue)


# Pull requests and statuses


def _pull(call, pull):
    # A deleted fork is null on GitHub, but the description allows only a repository.
    head = {"sha": pull.head_sha, "ref": pull.branch, "repo": _repository(pull.head_repository)}
    base = {"sha": pull.base_sha, "ref": pull.base, "repo": _repository(call.repository.name)}
    shown = _issue(call, pull) | {"head": head, "base": base, "merge_commit_sha": pull.merge_sha}
    del shown["pull_request"]
    return shown | {"url": f"{call.url}/pulls/{pull.number}"}


@operation("pulls/get", "pull-requests: read")
def _get_pull(call):
    return 200, _pull(call, call.one(call.repository.pulls, "number", "pull_number"))


@operation("pulls/list", "pull-requests: read")
def _list_pulls(call):
    def matches(pull):
        return call.query.get("head") in (None, f"{pull.head_repository.split('/')[0]}:{pull.branch}")

    return call.page(list(filter(matches, _in_state(call, call.repository.pulls))), _pull)


@operation("pulls/list-commits", "pull-requests: read")
def _list_commits(call):
    def show(_, commit):
        return {"sha": commit[0], "commit": {"message": commit[1]}, "author": None, "committer": None}

    commits = call.one(call.repository.pulls, "number", "pull_number").commits
    return call.page(list(commits.items())[:250], show)


@operation("repos/list-pull-requests-associated-with-commit", "pull-requests: read")
def _pulls_of_commit(call):
    def has(pull, sha=call.variables["commit_sha"]):
        # A commit that is only in a fork is not found this way.
        here = pull.head_repository == call.repository.name
        return sha == pull.merge_sha or (here and (sha == pull.head_sha or sha in pull.commits))

    return call.page(list(filter(has, call.repository.pulls)), _pull)


@operation("repos/create-commit-status", "statuses: write")
def _create_status(call):
    description = call.body.get("description") or ""
    if len(description) > 140:
        raise invalid("Status", "description", "description is too long (maximum is 140 characters)")
    if max(description, default="") > "\uffff":
        raise invalid("Status", "description", "description doesn't accept 4-byte Unicode")
    fields = {"context": "default", "description": None, "target_url": None} | call.body
    call.repository.statuses.append(Status(call.variables["sha"], **fields))
    return 201, fields


# Releases


def _asset(call, asset, release):
    if not asset.shown or asset.shown[0] != release.tag:
        has_digest = call.repository.digests and asset.state == "uploaded"
        shown = Lasting(
            id=asset.id,
            url=f"{call.url}/releases/assets/{asset.id}",
            browser_download_url=f"{call.page_url}/releases/download/{release.tag}/{asset.name}",
            name=asset.name,
            state=asset.state,
            size=asset.size,
            digest=f"sha256:{asset.sha256}" if has_digest else None,
            created_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(asset.created_at)),
        )
        asset.shown = release.tag, shown
    return asset.shown[1]


def _release(call, release):
    assets = [a for a in release.assets if a.state == "uploaded" or call.repository.shows_starters]
    upload = f"{call.github.upload_url}/repos/{call.repository.name}/releases/{release.id}/assets"
    return {
        "id": release.id,
        "url": f"{call.url}/releases/{release.id}",
        "upload_url": upload + "{?name,label}",
        "tag_name": release.tag,
        "name": release.name,
        "body": release.body,
        "draft": release.draft,
        "prerelease": release.prerelease,
        "immutable": release.immutable,
        "assets": [_asset(call, asset, release) for asset in assets],
    }


def _visible(call):
    drafts = call.may("contents", "write")
    return [release for release in call.repository.releases if drafts or not release.draft]


def _chosen(call):
    return call.one(_visible(call), "id", "release_id")


def _chosen_asset(call):
    wanted = int(call.variables["asset_id"])
    for release in _visible(call):
        for asset in release.assets:
            if asset.id == wanted:
                return release, asset
    raise Refusal(404, "Not Found")


def _claim(repository, tag):
    if repository.empty:
        raise invalid("Release", "target_commitish", "Repository is empty.")
    if tag in repository.spent_tags:
        raise invalid("Release", "tag_name", "tag_name was used by an immutable release")
    if repository.release(tag):
        raise invalid("Release", "tag_name")


@operation("git/list-matching-refs", "contents: read")
def _list_tags(call):
    if call.repository.empty:
        raise Refusal(409, "Git Repository is empty.")
    refs = sorted(f"refs/tags/{tag}" for tag in call.repository.tags)
    commit = {"sha": "0" * 40}
    return 200, [{"ref": r, "object": commit} for r in refs if r.startswith(f"refs/{call.variables['ref']}")]


@operation("repos/list-releases", "contents: read")
def _list_releases(call):
    newest_first = sorted(_visible(call), key=lambda release: (not release.draft, -release.id))
    return call.page(newest_first, _release, LISTED_RELEASES)


@operation("repos/get-release", "contents: read")
def _get_release(call):
    return 200, _release(call, _chosen(call))


@operation("repos/get-release-by-tag", "contents: read")
def _get_release_by_tag(call):
    if release := call.repository.release(call.variables["tag"]):
        return 200, _release(call, release)
    raise Refusal(404, "Not Found")


@operation("repos/get-latest-release", "contents: read")
def _get_latest_release(call):
    if call.repository.latest in call.repository.releases:
        return 200, _release(call, call.repository.latest)
    raise Refusal(404, "Not Found")


@operation("repos/create-release", "contents: write")
def _create_release(call):
    fields = {key: call.body[key] for key in ("name", "body", "draft", "prerelease") if key in call.body}
    if not fields.get("draft"):
        _claim(call.repository, call.body["tag_name"])
    latest = call.body.get("make_latest") != "false"
    return 201, _release(call, call.repository.add_release(call.body["tag_name"], latest, **fields))


@operation("repos/update-release", "contents: write")
def _update_release(call):
    release = _chosen(call)
    tag, publishing = (
        call.body.get("tag_name", release.tag),
        release.draft and call.body.get("draft") is False,
    )
    if release.immutable and tag != release.tag:
        raise invalid("Release", "tag_name", "tag_name cannot be changed when release is immutable")
    if publishing or (tag != release.tag and not release.draft):
        _claim(call.repository, tag)
    release.tag, release.prerelease = tag, call.body.get("prerelease", release.prerelease)
    if publishing:
        call.repository.publish(release, call.body.get("make_latest") != "false")
    return 200, _release(call, release)


@operation("repos/delete-release", "contents: write")
def _delete_release(call):
    call.repository.delete_release(_chosen(call))
    return 204, None


@operation("repos/list-release-assets", "contents: read")
def _list_assets(call):
    release = _chosen(call)
    return call.page(release.assets, lambda call, asset: _asset(call, asset, release))


@operation("repos/upload-release-asset", "contents: write")
def _upload_asset(call):
    release, name = _chosen(call), re.sub(r"[^\w.+@-]+", ".", call.query["name"], flags=re.ASCII).strip(".")
    if release.immutable:
        raise Refusal(422, "Cannot upload assets to an immutable release.")
    if any(asset.name == name for asset in release.assets):
        raise invalid("ReleaseAsset", "name")
    if len(release.assets) >= (limit := call.repository.asset_limit):
        raise invalid("ReleaseAsset", "file_count", f"file_count limited to {limit} assets per release")
    if not call.body and not call.cut_short:
        raise invalid("ReleaseAsset", "size", "size must be greater than or equal to 1")
    asset = release.add(name, b"", "starter")
    if call.cut_short:
        raise Refusal(502, "Server Error")
    call.github.lock.wait(call.repository.upload_seconds)
    if asset not in release.assets:
        raise Refusal(404, "Not Found")
    asset.finish(call.body)
    return 201, _asset(call, asset, release)


@operation("repos/get-release-asset", "contents: read")
def _get_asset(call):
    release, asset = _chosen_asset(call)
    if not call.wants_file:
        return 200, _asset(call, asset, release)
    if asset.state != "uploaded":
        raise Refusal(404, "Not Found")
    call.reply_headers["Location"] = call.github.signed_url(asset)
    return 302, None


@operation("repos/delete-release-asset", "contents: write")
def _delete_asset(call):
    release, asset = _chosen_asset(call)
    if release.immutable:
        raise Refusal(422, "Cannot delete asset from an immutable release")
    release.assets.remove(asset)
    return 204, None
