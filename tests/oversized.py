"""Suites past each limit. The late ones pass it only after as much as is allowed before."""


def repeated(pattern, count):
    return "".join(pattern.format(n) for n in range(count))


ALIASES = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 25))
MATRIX = "cases:\n a:\n  run: x\n  matrix:\n" + repeated("   v{}: [1, 2, 3, 4]\n", 20)
LONG_LIST = f"x-list: [{'a,' * 199_000}]\n"

SUITES = {
    "size": "#" * 2**21,
    "nesting": "cases: " + "[" * 50_000,
    "late nesting": LONG_LIST + "cases: " + "[" * 50_000,
    "aliases": ALIASES,
    "late aliases": LONG_LIST + ALIASES,
    "values": f"cases: {{a: {{run: [{'a,' * 500_000}]}}}}",
    "keys": f"x-keys: {{{'a,' * 500_000}}}",
    "lists": f"x-lists: [{'[[[[]]]],' * 110_000}]",
    "matrix": MATRIX,
    "late matrix": LONG_LIST + MATRIX,
    "matrix after keys": f"x-keys: {{{repeated('{:x},', 180_000)}}}\n{MATRIX}",
    "matrix after deep lists": f"x-deep: {'[' * 38}{'a,' * 199_000}{']' * 38}\n{MATRIX}",
    "cases": "cases:\n" + repeated(" c{}: {{run: x}}\n", 55_000),
    "targets": "cases: {a: {run: x}}\ntargets:\n" + repeated(" t{}: {{}}\n", 80_000),
}
