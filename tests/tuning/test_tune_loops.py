"""Searching loops with real clang. The aim is the code's size, which needs no clock."""

import pandas
import pytest
from support import Project, named, need

pytestmark = pytest.mark.heavy

SUM = "sum.c:sum:+2:3"
FILES = {
    "Makefile": "$(OUT)/sum: sum.c\n\t$(CC) $(CFLAGS) sum.c -o $@\n",
    "sum.c": """
        #include <stdio.h>
        int a[100];
        __attribute__((noinline)) int sum(int n) {
          int total = 0;
          for (int i = 0; i < n; i++) total += a[i] * 3 / 7;
          return total;
        }
        int main(void) {
          for (int i = 0; i < 100; i++) a[i] = i;
          printf("sum %d\\n", sum(100));
        }
    """,
    "regress.yml": """
        cases:
          sum:
            env: {CC: clang-19}
            sources: [Makefile, sum.c]
            flags: [-O3]
            compile: make -s OUT="$out" CFLAGS="$flags"
            run: '"$out/sum"; size "$out/sum" | awk ''NR == 2 {print "RESULT text_bytes=" $1}'''
            read: result-line
            metrics: {text_bytes: {exact: true}, wall_s: {gate: false}, compile_s: {gate: false}}
            tune:
              metric: text_bytes
              loops: {functions: sum, passes: vectorize, vectorize: [1, 32]}
    """,
}


@pytest.fixture
def project(tmp_path):
    need("clang-19", "make", "size")
    return Project(tmp_path, FILES)


def test_the_winners_hints_are_honoured_by_run_and_guarded_by_check(project):
    untuned = project.commit()
    answer = project.json("tune", "sum", "--apply")
    assert (answer["loops"], answer["flags"]) == ({SUM: {"vectorize": 1}}, ["-O3"])

    data = project.path / answer["data"]
    rows = pandas.read_csv(data / "loops.csv")
    assert len(rows) == 3 * 2 and set(rows[rows.function == "main"].trip_count) == {100}
    rows = rows[rows.loop == SUM].set_index("vectorize")
    assert list(rows.loc[1, ["depth", "loads", "stores", "applied_vectorize"]]) == [1, 1, 0, 1]
    assert rows.applied_vectorize[32] == 32
    assert rows.speedup[32] < rows.speedup[0] == 1 < rows.speedup[1] == pytest.approx(answer["speedup"])
    after, before = sorted((data / f"trials/{rows.trial[32]:04}").glob("*.ll"))
    assert "<32 x i32>" in after.read_text() and "<32 x i32>" not in before.read_text()

    (case,) = project.json("run")["cases"]
    assert named(case["metrics"], "text_bytes")["value"] == answer["value"] < answer["untuned_value"]

    def check(base, status):
        return project.regress("check", "--base", base, "--explain-budget", 0, status=status).stdout

    assert "1 improved" in check(untuned, 0)
    tuned = project.commit()
    project.replace("sum.c", "int a[100];", "// A line above the function moves no loop.\nint a[100];")
    assert "1 unchanged" in check(tuned, 0)
    project.replace("sum.c", "int total = 0;", "int total;\n  total = 0;")
    report = check(tuned, 1)
    assert "text_bytes" in report and f"1 of 1 not found: {SUM}" in report


def test_a_gain_over_clang_is_none_where_the_cases_own_compiler_does_better(project):
    need("gcc")
    project.replace("regress.yml", "clang-19", "gcc")
    project.replace("regress.yml", "[-O3]", "[-O2]")
    project.replace("regress.yml", "passes: vectorize, vectorize: [1, 32]", "passes: unroll, unroll: 1")
    done = project.regress("tune", "sum")
    assert "no gain held up" in done.stdout and "nothing over the case's own build" in done.stderr


def test_a_binary_is_known_again_in_a_cmake_tree(project):
    need("cmake", "ninja")
    suite = """
        cases:
          sum:
            compile: CFLAGS=$flags cmake -G Ninja -B "$out"; ninja -C "$out"
            run: ["${out}/sum"]
            tune: {flags: [[-DUNUSED]]}
    """
    project.write({"regress.yml": suite, "CMakeLists.txt": "project(p C)\nadd_executable(sum sum.c)\n"})
    assert "Trial 1: the same binary as trial 0" in project.regress("tune", "sum").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("functions: sum", "functions: product", "There are loops in: sum (sum.c), main (sum.c)."),
        ("[-O3]", "[-O0]", "compiled at -O0"),
        ("make -s", "make -s CC=/usr/bin/clang-19", "gave the clang wrapper no loop"),
    ],
)
def test_an_empty_space_is_explained(project, old, new, message):
    project.replace("regress.yml", old, new)
    assert message in project.regress("tune", "sum", status=2).stderr


@pytest.mark.parametrize("name", ["integer", "strides"])
def test_the_examples_build_and_give_the_same_result_with_hints(tmp_path, name):
    need("clang-19", "make")
    project = Project.from_example(tmp_path, f"tune/{name}")
    project.replace("regress.yml", "    tune:\n", "    tune:\n      metric: size_bytes\n")
    answer = project.json("tune", name, "--trials", 1)
    assert (answer["trials"], answer["new_binaries"]) == ({"passed": 1}, 1)
