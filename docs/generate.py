"""Writes reference.md from the suite's models, the command line and action.yml. `make docs` runs it."""

from pathlib import Path
from typing import get_args

import click
from ruamel.yaml import YAML

from regress_action.commands.cli import regress
from regress_action.kinds import KINDS
from regress_action.suite.schema import CaseSpec, SuiteSpec
from regress_action.suite.values import Spec

DOCS = Path(__file__).resolve().parent
SHARED_OPTIONS = {"config", "patterns", "targets", "shard", "jobs", "store", "format"}


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in line)} |" for line in lines)


def shown(default):
    if isinstance(default, bool | int | float):
        return f"`{default:g}`" if isinstance(default, float) else f"`{str(default).lower()}`"
    return f"`{default}`" if isinstance(default, str) and default else ""


def models_in(annotation):
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, Spec):
        return [annotation]
    return [model for inner in get_args(annotation) for model in models_in(inner)]


def key_tables(model, title, seen, inherited=None):
    """A model's keys, then those of each mapping under it that has no table yet."""
    model.model_rebuild()
    usual = inherited.model_fields if inherited else {}
    fields = {
        field.alias or name: field
        for name, field in model.model_fields.items()
        if not field.exclude and (name not in usual or usual[name].annotation != field.annotation)
    }
    rows, inner = [], []
    for key, field in fields.items():
        text = field.description or ""
        for below in models_in(field.annotation):
            if below not in seen:
                seen[below] = f"{title}.{key}".removeprefix("suite.")
                inner.append(below)
            text += f" See [{seen[below]}](#{seen[below].replace('.', '')})."
        rows.append([f"`{key}`", "required" if field.is_required() else shown(field.default), text])
    yield "\n\n".join(
        filter(None, [f"### {title}", model.__doc__, table(["Key", "Default", "Meaning"], rows)])
    )
    for below in inner:
        yield from key_tables(below, seen[below], seen)


def option_row(option):
    kind = option.type
    value = "|".join(kind.choices) if isinstance(kind, click.Choice) else option.metavar or kind.name.upper()
    return [
        f"`{', '.join(option.opts)}{'' if option.is_flag else ' ' + value}`",
        shown(option.default or None),
        option.help,
    ]


def command_sections():
    commands = {name: command for name, command in regress.commands.items() if not command.hidden}
    shared = [option for option in commands["check"].params if option.name in SHARED_OPTIONS]
    yield "Options that several commands take:"
    yield table(["Option", "Default", "Meaning"], map(option_row, shared))
    for name, command in commands.items():
        options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
        usage = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
        taken = ", ".join(f"`{one.opts[0]}`" for one in options if one.name in SHARED_OPTIONS)
        own = [option_row(one) for one in options if one.name not in SHARED_OPTIONS]
        yield f"### regress {name} {usage}".strip() + f"\n\n{command.help} Takes {taken}."
        if own:
            yield table(["Option", "Default", "Meaning"], own)


def reference():
    action, seen = YAML(typ="safe").load(DOCS.parent / "action.yml"), {}
    inputs = [
        [f"`{name}`", shown(one["default"]), one["description"]] for name, one in action["inputs"].items()
    ]
    blocks = [
        "# Reference",
        "Written by `make docs`. Durations are in seconds here; write them as `90s`, `5m` or `1h30m`.",
        "[The action](#the-action) · [Commands](#commands) · [regress.yml](#regressyml)",
        "## The action",
        table(["Input", "Default", "Meaning"], inputs),
        table(
            ["Output", "Meaning"],
            [[f"`{name}`", one["description"]] for name, one in action["outputs"].items()],
        ),
        "## Commands",
        *command_sections(),
        "## regress.yml",
        *key_tables(SuiteSpec, "suite", seen),
        *key_tables(CaseSpec, "case", seen),
        *(
            block
            for kind in KINDS.built_in
            for block in key_tables(KINDS[kind].spec_type, kind, seen, CaseSpec)
        ),
    ]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference(), "utf-8")
