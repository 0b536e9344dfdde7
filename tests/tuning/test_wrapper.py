"""The compiler wrapper, against real clang."""

import os
import shutil
import subprocess

import pytest
from support import ROOT, Project, need

from regress_action.kinds.command.loops import DATA_VARIABLE, wrapper_variables
from regress_action.model.errors import RegressError
from regress_action.tuning import loops

CLANG = "clang-19"
SUM = "sum.c:sum:+2:3"
SOURCES = {
    "size.h": "#define SIZE 12\n",
    "sum.c": """
        #include "size.h"
        int sum(int n, const int *a) {
          int total = 0;
          for (int i = 0; i < n; i++) total += a[i];
          return total;
        }
        float float_sum(int n, const float *a) {
          float total = 0;
          for (int i = 0; i < n; i++) total += a[i];
          return total;
        }
        void nest(int n, int *a, const int *b) {
          for (int row = 0; row < n; row++)
            for (int i = 0; i < SIZE; i++) a[row * SIZE + i] += b[i];
        }
        void own(int n, int *a) {
        #pragma clang loop unroll_count(2) vectorize(disable)
          for (int i = 0; i < n; i++) a[i] *= 3;
        }
    """,
    "main.c": """
        #include <stdio.h>
        int sum(int, const int *);
        float float_sum(int, const float *);
        int a[1000];
        float f[1000];
        int main(void) {
          for (int i = 0; i < 1000; i++) a[i] = i, f[i] = 1.0f / (i + 1);
          printf("%d %a\\n", sum(1000, a), float_sum(1000, f));
        }
    """,
}


class Build(Project):
    def __init__(self, path, files):
        need(CLANG)
        super().__init__(path / "source tree", files)
        self.scripts, self.data = path / "scripts", path / "data"

    def plain(self, command, status=0):
        return self._shell(command, {"CC": CLANG, "CXX": "clang++-19"}, status)

    def wrapped(self, command, choices=None, record=True, status=0):
        shutil.rmtree(self.data, ignore_errors=True)
        environ = os.environ | {"CC": CLANG, "CXX": ""}
        variables = wrapper_variables(self.scripts, environ, self.path, choices or {})
        variables |= {DATA_VARIABLE: str(self.data)} if record else {}
        return self._shell(command, variables, status)

    def _shell(self, command, variables, status):
        done = subprocess.run(
            ["bash", "-ec", command],
            cwd=self.path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done

    def bytes(self, name):
        return (self.path / name).read_bytes()


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path, SOURCES)


def test_with_no_choices_the_object_is_clangs_own_and_the_loops_are_found(build):
    command = "$CC -O3 -g -MMD -MP -c sum.c && cat sum.d && sha256sum sum.o && rm sum.[od]"
    expected = build.plain(command).stdout
    assert build.wrapped(command).stdout == expected
    # A hint that changes nothing takes the long way, through IR, to the same bytes.
    assert build.wrapped(command, {"sum.c:nest:+2:5": {"interleave": 1}}).stdout == expected

    found = {loop.id: loop for loop in loops.read_loops(build.data)}
    assert list(found) == [
        SUM,
        "sum.c:float_sum:+2:3",
        "sum.c:nest:+1:3",
        "sum.c:nest:+2:5",
        "sum.c:own:+2:3",
    ]
    inner = found["sum.c:nest:+2:5"]
    assert (inner.depth, inner.trip_count, inner.loads, inner.stores, inner.innermost) == (2, 12, 2, 1, True)
    assert (found[SUM].depth, found[SUM].trip_count, found[SUM].loads, found[SUM].stores) == (1, None, 1, 0)

    space = loops.tunables(list(found.values()), [], [], [], {})
    assert space["sum.c:nest:+2:5", "vectorize"] == [1, 2, 4, 8]
    assert not [key for key in space if ":own:" in key[0]]
    narrowed = loops.tunables(list(found.values()), ["s*"], ["*.c"], ["unroll"], {"unroll": [3, 5]})
    assert narrowed == {(SUM, "unroll"): [3, 5]}
    assert not loops.tunables(list(found.values()), [], ["other.c"], [], {})


def test_hints_reach_the_machine_code_and_leave_the_dependency_file_right(build):
    command = "$CC -O3 -Wall -Werror -MD -MP -MT 'a target' -MF deps -S sum.c && cat deps && rm deps"
    expected = build.plain(command).stdout
    assert "size.h" in expected

    def additions(choice):
        assert build.wrapped(command, {SUM: choice}).stdout == expected
        body = build.bytes("sum.s").decode().partition("\nsum:")[2].partition(".Lfunc_end")[0]
        return [line for line in body.splitlines() if "add" in line.partition("#")[0]]

    rolled = additions({"vectorize": 1, "interleave": 1, "unroll": 1})
    assert SUM not in loops.read_applied(build.data)
    assert len(additions({"vectorize": 1, "interleave": 1, "unroll": 16})) >= len(rolled) + 15
    assert loops.read_applied(build.data)[SUM] == {"unroll": 16}
    additions({"vectorize": 16, "interleave": 2, "unroll": 1})
    assert loops.read_applied(build.data)[SUM] == {"vectorize": 16, "interleave": 2}
    after, before = (file.read_text() for file in sorted(build.data.glob("*.ll")))
    assert "<16 x i32>" in after and "<16 x i32>" not in before


def test_a_width_does_not_reorder_floats_nor_overrule_a_pragma(build):
    command = "$CC -O3 sum.c main.c -o program && ./program"
    choices = {
        "sum.c:float_sum:+2:3": {"vectorize": 8},
        "sum.c:own:+2:3": {"unroll": 8},
        SUM: {"vectorize": 8},
    }
    assert build.wrapped(command, choices).stdout == build.plain(command).stdout
    applied = loops.read_applied(build.data)
    assert applied[SUM]["vectorize"] == 8
    assert applied["sum.c:own:+2:3"]["unroll"] < 8


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["cc", CLANG])
def test_a_build_that_ignores_cc_is_reached_too(build, name):
    build.wrapped(f"{name} -O2 -c sum.c", {SUM: {"vectorize": 16}})
    assert loops.read_applied(build.data)[SUM]["vectorize"] == 16


def test_the_users_errors_and_warnings_are_clangs_own(build):
    build.write({"bad.c": "int f(void) { return x; }\n"})
    command, choices = "$CC -O2 -c bad.c", {SUM: {"unroll": 2}}
    assert build.wrapped(command, choices, status=1).stderr == build.plain(command, status=1).stderr
    command = "$CC -O2 -Wmissing-prototypes -c sum.c"
    assert build.wrapped(command, choices).stderr == build.plain(command).stderr != ""


@pytest.mark.heavy
@pytest.mark.parametrize(
    "options", ["-flto -fuse-ld=gold", "-save-temps", "-g -ffile-prefix-map=$PWD=/src @options"]
)
def test_hints_apply_under_other_options(build, options):
    build.write({"options": "-ffunction-sections -fno-plt"})
    options = options.replace("$PWD", '"$PWD"')
    command = f"$CC -O2 {options} sum.c main.c -o program && ./program && objdump -d program | grep -c add"
    result, additions = build.plain(command).stdout.splitlines()
    hinted = build.wrapped(command, {SUM: {"vectorize": 1, "interleave": 1, "unroll": 256}}, record=False)
    assert hinted.stdout.splitlines()[0] == result
    assert int(hinted.stdout.splitlines()[1]) > int(additions) + 30


@pytest.mark.heavy
def test_as_cc_under_make(tmp_path):
    need("make")
    build = Build(tmp_path, {})
    shutil.copytree(ROOT / "examples/tune/integer", build.path, dirs_exist_ok=True)
    command = "rm -rf build; make -s -j2; cat build/*.d; build/integer | head -1"
    expected, program = build.plain(command).stdout, build.bytes("build/integer")
    assert build.wrapped(command).stdout == expected
    assert build.bytes("build/integer") == program

    (product,) = [loop.id for loop in loops.read_loops(build.data) if loop.depth == 3]
    choices = {product: {"vectorize": 1, "interleave": 1, "unroll": 3}}
    assert build.wrapped(command, choices).stdout == expected
    assert loops.read_applied(build.data)[product] == {"unroll": 3}
    assert build.bytes("build/integer") != program
    build.wrapped("make -q", choices)
    build.wrapped("touch -d '+1 minute' work.h; make -q", choices, status=1)


@pytest.mark.heavy
def test_as_cxx_under_cmake(tmp_path):
    need("cmake", "make")
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(p CXX)\nadd_executable(p p.cpp)\n",
        "total.h": """
            template <class T> __attribute__((noinline)) T total(const T *a, int n) {
              T sum = 0;
              for (int i = 0; i < n; i++) sum += a[i];
              return sum;
            }
        """,
        "p.cpp": """
            #include <cstdio>
            #include <vector>
            #include "total.h"
            int main(int count, char **) {
              std::vector<int> a(100 * count, 3);
              std::vector<short> b(100 * count, 2);
              std::printf("%d %d\\n", total(a.data(), a.size()), total(b.data(), b.size()));
            }
        """,
    }
    build = Build(tmp_path, files)
    command = "rm -rf b; (cmake -B b -DCMAKE_BUILD_TYPE=Release; make -C b) >&2; b/p; cat b/*/p.dir/*.o.d"
    expected = build.wrapped(command, record=False).stdout
    assert expected.startswith("300 200\n") and "total.h" in expected
    assert build.wrapped(command, {"total.h:total:+2:3": {"vectorize": 32}}).stdout == expected
    assert loops.read_applied(build.data)["total.h:total:+2:3"]["vectorize"] == 32
    space = loops.tunables(loops.read_loops(build.data), [], [], [], {})
    assert {loop_id for loop_id, _ in space} == {"total.h:total:+2:3"}


def test_what_cannot_work_is_refused_with_the_cause(tmp_path):
    with pytest.raises(RegressError, match="none on PATH"):
        wrapper_variables(tmp_path, {"PATH": str(tmp_path)}, tmp_path, {})
    with pytest.raises(RegressError, match="CC names clang-4, which was not found"):
        wrapper_variables(tmp_path, {"PATH": str(tmp_path), "CC": "ccache clang-4"}, tmp_path, {})
