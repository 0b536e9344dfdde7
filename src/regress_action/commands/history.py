"""`regress history`"""

from collections.abc import Iterator
from pathlib import Path

from regress_action import history, progress
from regress_action.baselines.opening import open_shelf
from regress_action.baselines.shelf import Shelf
from regress_action.commands.base import Options, Outcome
from regress_action.commands.selecting import selection_of
from regress_action.errors import UsageError
from regress_action.results import MAX_BYTES, Results
from regress_action.runner.revision import Revision
from regress_action.runner.workspace import Workspace, runs_unmerged_code


def main(options: Options, last: int | None, html: Path | None, import_file: Path | None) -> Outcome:
    with Workspace(options.environ) as workspace:
        head = Revision.of_working_tree(workspace, options.config)
        shelf = open_shelf(head, options.store)
        if import_file:
            if runs_unmerged_code(options.environ):
                raise UsageError("A pull request never writes to the store.")
            _import(import_file, shelf)
        # Commits made within one second keep the order that git gives them.
        order = {commit: index for index, commit in enumerate(head.git.first_parents("HEAD", "--reverse"))}
        built = history.build(_selected(shelf.history(options.targets, last, order), options))
        if not built.commits:
            raise UsageError(
                f"There is no baseline of these cases in {shelf.store.describe()}.",
                "Run `regress record`, or name another store with --store.",
            )
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(history.as_html(built, head.root.name), "utf-8")
        progress.say(f"Wrote {html}")
    return Outcome(
        lambda: history.as_csv(built) if options.format == "csv" else history.as_text(built),
        lambda: history.as_markdown(built),
        lambda: history.as_json(built),
    )


def _selected(found: Iterator[Results], options: Options) -> Iterator[Results]:
    for results in found:
        results.cases = [case for case in results.cases if selection_of(options).takes(case.key)]
        if results.cases:
            yield results


def _import(path: Path, shelf: Shelf) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB.")
    imported = history.read_data_js(path.read_text("utf-8-sig", "replace"), str(path))
    with progress.bar("Importing", len(imported)) as advance:
        for results in imported:
            shelf.save(results, "imported")
            advance(1)
    progress.say(f"Imported {len(imported)} results into {shelf.store.describe()}")
