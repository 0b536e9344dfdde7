"""Builds and runs probes directly, without `regress`."""

import os
import re
import subprocess

from support import ROOT, need

NATIVE = ROOT / "native"
RKNN_STANDIN = ROOT / "tests" / "standins" / "rknn_sdk"


def succeed(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(program, *arguments):
    need("g++")
    succeed(
        "g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{NATIVE}/include", *arguments, "-o", program
    )
    return program


def run(program, *arguments, status=0, **variables):
    done = subprocess.run([program, *arguments], capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == status, done.stdout + done.stderr
    assert status == 0 or "RESULT" not in done.stdout
    return done


def fields(done):
    word, *pairs = done.stdout.split()
    assert word == "RESULT"
    return dict(pair.split("=") for pair in pairs)


def calls(done):
    """The runtime calls that a stand-in logged."""
    return re.findall(r"^call: (\w+)", done.stderr, re.MULTILINE)
