"""What an operation of the stand-in for GitHub is given, and how it refuses."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

OPERATIONS = {}


class Refusal(Exception):
    def __init__(self, status, message, headers=None, /, **detail):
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
