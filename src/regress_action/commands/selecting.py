"""The cases that a command's options name."""

from regress_action.commands.base import Options
from regress_action.model.verdicts import Part
from regress_action.suite.model import Case, Selection, Suite
from regress_action.suite.sharding import Shard


def selection_of(options: Options) -> Selection:
    return Selection(options.patterns, options.targets)


def selected(suite: Suite, options: Options) -> list[Case]:
    cases = suite.select(selection_of(options))
    return Shard.parse(options.shard).take(cases) if options.shard else cases


def part_of(options: Options) -> Part:
    shard = Shard.parse(options.shard) if options.shard else Shard()
    return Part(
        targets=list(options.targets), shard=shard.number, shards=shard.count, fleet=dict(shard.fleet)
    )
