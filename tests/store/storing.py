"""Entries to store, and jobs to store them. Run as a program, it is one job that a test can kill."""

import hashlib
import sys
import tempfile
from pathlib import Path

from regress_action.baselines.releases import ReleaseStore
from regress_action.baselines.store import entry_name
from regress_action.github.api import Api


def commit(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def api_of(github, token=None, repository="octo/project", first_wait=0.0001):
    return Api(github.url, github.token() if token is None else token, repository, first_wait)


def job(github, *arguments, **options):
    """The store as a new job sees it."""
    return ReleaseStore(api_of(github, *arguments, **options))


def put(store, sha, content, label="host"):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "content").write_bytes(content)
        store.put(name := entry_name(sha, label, file, "json.gz"), file)
    return name


def content_of(store, entry):
    with tempfile.TemporaryDirectory() as folder:
        store.get(entry, file := Path(folder) / "content")
        return file.read_bytes()


def read(store, sha):
    return [content_of(store, entry) for entry in store.entries(sha)]


if __name__ == "__main__":
    # Forks a job for each line, so that a test which kills many pays for the imports once.
    import os

    for line in sys.stdin:
        url, token, sha = line.split()
        if not (child := os.fork()):
            print(os.getpid(), flush=True)
            put(ReleaseStore(Api(url, token, "octo/project", 0.0001)), sha, b"results")
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
