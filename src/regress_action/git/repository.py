"""Asking git about the user's repository, and fetching what a shallow clone lacks."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from regress_action.git import credentials
from regress_action.model.errors import RegressError, UnavailableError, UsageError
from regress_action.model.results import Commit
from regress_action.process.children import Bytes, run_for_bytes
from regress_action.progress import say

LEAST_VERSION = 2, 25
_FETCH_SECONDS = 3600
_OBJECTS_AT_ONCE = 5000
_NO_SUCH_REF = re.compile(r"[Cc]ouldn't find remote ref|not our ref|[Ii]nvalid refspec")


class Repository:
    def __init__(
        self, root: Path, environ: Mapping[str, str], token: str = "", variables: Mapping[str, str] = {}
    ) -> None:
        self.root = root
        self.environ = {**environ, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        self.token, self._variables = token, dict(variables)
        self._tips: dict[str, str | None] = {}

    @classmethod
    def around(cls, folder: Path, environ: Mapping[str, str], token: str = "") -> "Repository":
        git = cls(folder, environ)
        done = git.call("rev-parse", "--show-toplevel")
        if done.status:
            raise UsageError(
                f"{folder} is not in a git repository that can be read: {_complaint(done)}",
                "This command needs one (in a workflow, add actions/checkout first); `regress run` does not.",
            )
        found = re.search(r"(\d+)\.(\d+)", git.git("version"))
        if found and (int(found[1]), int(found[2])) < LEAST_VERSION:
            least = ".".join(map(str, LEAST_VERSION))
            raise RegressError(f"git {found[0]} is too old.", f"Install git {least} or later.")
        return cls(Path(os.fsdecode(done.stdout).rstrip("\n")).resolve(), environ, token)

    def at(self, root: Path, **variables: str) -> "Repository":
        """Gives another repository of the same job."""
        return Repository(root, self.environ, self.token, variables)

    def with_settings(self, settings: Sequence[str], **variables: str) -> "Repository":
        variables |= credentials.as_variables(self.environ | self._variables, settings)
        return Repository(self.root, self.environ, self.token, self._variables | variables)

    @cached_property
    def _trusted(self) -> dict[str, str]:
        """In a job container, the checkout belongs to the runner's account.

        Git checks the owner only of a repository that it has to look for. Before 2.38, `safe.directory`
        would have to be written into the account's own file.
        """
        workspace, root = self.environ.get("GITHUB_WORKSPACE"), self.root.resolve()
        top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
        is_the_jobs = workspace and top and top.is_relative_to(Path(workspace).resolve())
        return {"GIT_DIR": f"{top}/.git", "GIT_WORK_TREE": str(top)} if is_the_jobs else {}

    def call(self, *arguments: str) -> Bytes:
        place = {} if "GIT_DIR" in self._variables else self._trusted
        return run_for_bytes(
            ["git", *arguments], self.environ | place | self._variables, self.root, _FETCH_SECONDS
        )

    def git(self, *arguments: str) -> str:
        done = self.call(*arguments)
        if done.status:
            raise RegressError(f"git {' '.join(arguments)[:200]} failed in {self.root}: {_complaint(done)}")
        return os.fsdecode(done.stdout).rstrip("\n")

    def maybe(self, *arguments: str) -> str | None:
        done = self.call(*arguments)
        return None if done.status else os.fsdecode(done.stdout).rstrip("\n")

    @cached_property
    def common_dir(self) -> Path:
        return (self.root / self.git("rev-parse", "--git-common-dir")).resolve()

    @cached_property
    def git_dir(self) -> Path:
        return Path(self.git("rev-parse", "--absolute-git-dir"))

    @property
    def is_partial(self) -> bool:
        return any(self.common_dir.glob("objects/pack/*.promisor"))

    @cached_property
    def checked_out_at(self) -> float:
        return (self.git_dir / "HEAD").stat().st_mtime

    @property
    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    @cached_property
    def remote(self) -> str | None:
        remotes = self.git("remote").split()
        return "origin" if "origin" in remotes else next(iter(remotes), None)

    def find(self, ref: str) -> str | None:
        return (
            None
            if ref.startswith("-")
            else self.maybe("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")
        )

    def default_branch(self) -> str | None:
        declared = self.maybe("symbolic-ref", "--short", f"refs/remotes/{self.remote}/HEAD")
        names = [declared, "main", "master", f"{self.remote}/main", f"{self.remote}/master"]
        return next((name for name in names if name and self.find(name)), None)

    def head(self) -> str:
        if commit := self.find("HEAD"):
            return commit
        raise UsageError(f"The repository at {self.root} has no commit yet.", "Commit the suite first.")

    def resolve(self, ref: str) -> str:
        """The commit that a ref names, fetched where this clone lacks it."""
        if tip := self._current_tip(ref):
            ref = tip
        if commit := self.find(ref) or (self.remote and self.find(f"{self.remote}/{ref}")):
            return commit
        problem = ""
        if self.remote and not re.search(r"^[-+]|[:\s*]", ref):
            name = re.split(r"[~^]", ref.removeprefix(f"{self.remote}/"))[0]
            suffix = ref.removeprefix(f"{self.remote}/").removeprefix(name)
            if not self.find(name):
                problem = self.fetch(self.remote, name, *(["--depth=1"] if self.is_shallow else []))
                name = "" if problem else self.find("FETCH_HEAD") or ""
            if name and (commit := self.find(name + suffix)):
                return commit
            if self.is_shallow and (name or re.fullmatch(r"[0-9a-f]{4,39}", ref)):
                self.deepen([self.find(name) or self.head()], None)
                if commit := self.find(name + suffix if name else ref):
                    return commit
        if problem and not _NO_SUCH_REF.search(problem):
            raise RegressError(f"Could not fetch `{ref}`: {problem}", "Check the name, and the network.")
        raise UsageError(
            f"`{ref}` is not a commit, branch or tag here.", "`git branch --all` lists branches."
        )

    def _current_tip(self, ref: str) -> str | None:
        """In a workflow, gives the ref from the remote's branch or tag as it is now.

        A lasting runner keeps its clone, and actions/checkout leaves the other refs as they were.
        """
        if self.environ.get("GITHUB_ACTIONS") != "true" or not self.remote:
            return None
        name, suffix = re.split(r"(?=[~^])|$", ref, maxsplit=1)
        short = re.sub(rf"^(refs/)?(tags/|heads/|remotes/)?({re.escape(self.remote)}/)?", "", name)
        tag, local, tracked = (
            self.find(f"refs/{place}/{short}") for place in ("tags", "heads", f"remotes/{self.remote}")
        )
        # A branch that this job is on may have moved on since, and the job is about its own commit.
        if short == "HEAD" or not (tag or local or tracked) or self.head() in (local, tracked):
            return None
        if short not in self._tips:
            listed = self.git_dir / "FETCH_HEAD"
            is_this_jobs = listed.exists() and f" '{short}' of" in listed.read_text(errors="replace")
            wanted = f"refs/{'heads' if local or tracked else 'tags'}/{short}"
            problem = self.fetch(self.remote, wanted, *["--depth=1"] * self.is_shallow)
            # Only a branch or a tag that the job made itself may be missing there.
            if problem and not is_this_jobs and not (_NO_SUCH_REF.search(problem) and (tag or local)):
                raise RegressError(
                    f"Could not fetch `{short}`, and this clone's may be from an earlier job: {problem}",
                    "Check the name, the token and the network, or check out with fetch-depth: 0.",
                )
            self._tips[short] = None if problem else self.find("FETCH_HEAD")
        return (tip := self._tips[short]) and tip + suffix

    def fetch(self, remote: str, what: str | list[str], *options: str) -> str:
        """Gives git's complaint, or nothing."""
        wanted = [what] if isinstance(what, str) else what
        quietly = "--quiet", "--no-tags", "--no-recurse-submodules"
        return self.with_credentials("fetch", *quietly, *options, "--", remote, *wanted)

    def with_credentials(self, *arguments: str, by_helper: bool = False) -> str:
        """Runs a command that starts nothing but fetches. Gives git's first complaint, or nothing."""
        server = self.environ.get("GITHUB_SERVER_URL", "").rstrip("/")
        header = server and self.maybe("config", "--get-urlmatch", "http.extraheader", f"{server}/")
        problem = ""
        has_header, token = (
            "authorization" in (header or "").lower(),
            {credentials.TOKEN_VARIABLE: self.token},
        )
        for settings in credentials.ways_in(server, self.token, has_header, by_helper):
            done = self.with_settings(settings, **(token if by_helper else {})).call(*arguments)
            if not done.status:
                return ""
            problem = problem or _complaint(done) or f"git {arguments[0]} failed"
            if _NO_SUCH_REF.search(done.stderr):
                return _complaint(done)
        return problem

    def fetch_files(self, commit: str, names: Collection[str] | None) -> None:
        """Gets what a partial clone lacks of a commit: its folders, and these files or all.

        Git would fetch them by itself, but only commands that start no filter may have the token.
        """
        if not (self.is_partial and self.remote):
            return
        problem = self.with_credentials("ls-tree", "-r", "-d", commit)
        if not problem and (names is None or names):
            rows = (row.partition("\t") for row in self.git("ls-tree", "-r", "-z", commit).split("\0")[:-1])
            wanted = {entry.split()[2] for entry, _, name in rows if names is None or name in names}
            objects = self.git("rev-list", "--objects", "--no-walk", "--missing=print", commit).splitlines()
            missing = [row[1:] for row in objects if row[0] == "?" and row[1:] in wanted]
            # It would otherwise tell the server that it has all the files of its commits.
            bare = self.with_settings(["fetch.negotiationAlgorithm=noop"])
            for start in range(0, len(missing), _OBJECTS_AT_ONCE):
                problem = problem or bare.fetch(
                    self.remote, missing[start : start + _OBJECTS_AT_ONCE], "--filter=blob:none"
                )
        if problem:
            raise UnavailableError(
                f"Could not fetch what this partial clone lacks of {commit[:7]}: {problem}",
                "Check the token and the network. A partial clone needs git 2.30 or later.",
            )

    def deepen(self, commits: list[str], by: int | None) -> None:
        """With `by` None, gets the whole history."""
        if self.is_shallow and self.remote:
            say("Fetching more history into the shallow clone")
            if problem := self.fetch(self.remote, commits, f"--deepen={by}" if by else "--unshallow"):
                raise RegressError(
                    f"Could not fetch more history: {problem}", "Check out with fetch-depth: 0."
                )

    def deepen_until(self, commits: list[str], is_enough: Callable[[], object]) -> None:
        """Fetches ever more of their history, and in the end all of it."""
        for depth in (50, 1000, None):
            if is_enough():
                return
            self.deepen(commits, depth)

    def fork_of(self, tips: list[str]) -> str | None:
        fork = partial(self.maybe, "merge-base", *tips)
        if found := fork():
            return found
        self.deepen_until(tips, fork)
        return fork()

    def merge_base(self, ref: str, name: str = "") -> str:
        tips = [self.resolve(ref), self.head()]
        if tips[0] in self.parents(tips[1]):
            return tips[0]
        if commit := self.fork_of(tips):
            return commit
        raise UsageError(
            f"`{name or ref}` and HEAD have no commit in common.", "Name the branch that this one left."
        )

    def parents(self, commit: str) -> list[str]:
        """Also at the edge of a shallow clone, where `commit^` fails."""
        header = self.git("cat-file", "commit", commit).partition("\n\n")[0]
        return re.findall(r"^parent (\w+)$", header, re.MULTILINE)

    def first_parents(self, newest: str, *limits: str) -> list[str]:
        """Newest first, from `newest` itself."""
        return self.git("rev-list", "--first-parent", newest, *limits, "--").split()

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def describe(self, commit: str) -> Commit:
        time, _, subject = self.git("log", "-1", "--no-show-signature", "--format=%ct %s", commit).partition(
            " "
        )
        server, name = (self.environ.get(key) for key in ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY"))
        if not (server and name) and self.remote:
            origin = self.maybe("remote", "get-url", self.remote) or ""
            hosted = re.fullmatch(
                r"(?:https://(?:[^/]*@)?|git@)([\w.-]+)[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", origin
            )
            server, name = (f"https://{hosted[1]}", hosted[2]) if hosted else (None, None)
        url = f"{server}/{name}/commit/{commit}" if server and name else ""
        return Commit(
            id=commit, time=int(time), subject=os.fsencode(subject).decode(errors="replace"), url=url
        )

    def messages(self, base: str) -> dict[str, str]:
        """Gives that of each commit since `base`, with a commit before its parents."""
        done = self.call(
            "log", "--no-show-signature", "--topo-order", "-z", "--format=%H %B", f"{base}..HEAD", "--"
        )
        entries = (
            entry.partition(" ") for entry in done.stdout.decode(errors="replace").split("\0") if entry
        )
        return {commit: message for commit, _, message in entries}

    def brought_by(self, base: str) -> dict[str, str]:
        """Gives, for each commit since `base`, the first-parent commit that it is or that merged it."""
        chain = self.first_parents("HEAD", f"^{base}")
        age = {commit: at for at, commit in enumerate(chain)}
        found = {}
        for line in self.git("rev-list", "--topo-order", "--parents", f"{base}..HEAD", "--").splitlines():
            commit, *parents = line.split()
            found[commit] = chain[age[commit]]
            age |= {parent: max(age.get(parent, 0), age[commit]) for parent in parents}
        return found

    def before_it_was_added(self, path: str) -> str | None:
        """Gives the parent of the commit that last added a file, where this clone has it."""
        added = self.maybe(
            "log", "-1", "--no-show-signature", "--no-renames", "--diff-filter=A", "--format=%H", "--", path
        )
        return self.find(f"{added}^") if added else None

    def read(self, commit: str, path: str) -> bytes | None:
        self.fetch_files(commit, [path])
        if not self.git("ls-tree", commit, "--", path):
            return None
        done = self.call("cat-file", "blob", f"{commit}:{path}")
        if done.status:
            raise RegressError(f"Cannot read {path} at {commit[:7]}: {_complaint(done)}")
        return done.stdout

    def changed_since(self, commit: str) -> list[str]:
        """Tracked files whose content in the working tree is not the commit's."""
        self.fetch_files(commit, ())
        names = self.git(
            "diff", "--name-only", "--no-renames", "--ignore-submodules=untracked", "-z", commit, "--"
        )
        return names.split("\0")[:-1]

    def untracked(self) -> list[str]:
        return self.git("ls-files", "--others", "--exclude-standard", "-z").split("\0")[:-1]

    def ignores(self, path: Path) -> bool:
        return self.maybe("check-ignore", "--quiet", "--", str(path)) is not None


def _complaint(done: Bytes) -> str:
    return " ".join(done.stderr.split())[:500]
