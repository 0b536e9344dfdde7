"""What `explain` and `bisect` found, for a terminal, or as Markdown to paste into a bug report."""

from regress_action.model.bisections import Bisection
from regress_action.model.results import Failure, label_of
from regress_action.model.verdicts import Explanation
from regress_action.report import diagnosis, words
from regress_action.report.escaping import block, link, sentence
from regress_action.report.text import table
from regress_action.report.words import Code, Sentence


def _shown(one: Sentence, markdown: bool) -> str:
    return sentence(one) if markdown else "".join(one)


def explanation(name: str, failure: Failure, found: Explanation, markdown: bool) -> str:
    lines: list[Sentence] = [[Code(name), f" fails at {failure.stage}: ", *diagnosis.symptom(failure)]]
    lines += [["Toolchain: ", Code(found.toolchain)]] if found.toolchain else []
    lines += filter(None, (diagnosis.place(found, failure), diagnosis.cure(found, failure)))
    if found.flags_searched and found.minimal_flags:
        lines.append(["The fewest flags that still show it: ", Code(" ".join(found.minimal_flags))])
    lines += [[note] for note in found.notes]
    blocks = [("\n\n" if markdown else "\n").join(_shown(line, markdown) for line in lines)]
    evidence = "\n".join([failure.excerpt, *failure.frames]).strip()
    if found.command:
        blocks.append(block(found.command, "sh") if markdown else f"To see it:\n{found.command}")
    if markdown and evidence:
        blocks.append(block(evidence))
    if found.reproducer and not markdown:
        blocks.append(f"Reproduce: {found.reproducer}")
    elif found.reduced and not markdown:
        blocks.append(f"Cut-down model: {found.reduced}")
    return "\n\n".join(blocks)


def bisection(found: Bisection, markdown: bool) -> str:
    name, followed = label_of(found.case, found.target), found.metric or found.test
    subject = [Code(name), *([" ", Code(followed)] if followed else [])]
    if culprit := found.fixed_by or found.first_bad:
        verdict = [
            *subject,
            " was fixed by " if found.fixed_by else ": the first bad one is ",
            Code(found.titles[culprit]),
        ]
    else:
        titles = [found.titles.get(point, point) for point in found.candidates]
        verdict = [*subject, ": only a range can be named: ", *words.listed(titles, "or")]
    steps = [(step.title, step.answer, step.detail[:120]) for step in found.steps]
    answer = [_shown(verdict, markdown), *(_shown([note], markdown) for note in found.notes)]
    if found.pull_request:
        number = f"pull request {found.pull_request.rpartition('/')[2]}"
        answer.append(f"It came with {link(number, found.pull_request) if markdown else found.pull_request}.")
    if found.failure and found.explanation:
        answer.append(explanation(name, found.failure, found.explanation, markdown))
    drawn = table(steps, ["Tried", "Answer", "What it showed"], markdown)
    # A terminal shows the end, and a page the start.
    return "\n\n".join([*answer, drawn] if markdown else [drawn, *answer])
