"""No secret's value reaches anything that regress prints or stores."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest

from regress_action.baselines.store import entry_name
from regress_action.model.credentials import looks_secret

SECRET = "madeUp+Secret/0123456789"
FAILING = 'echo "error: $WHY for $*" >&2; exit 1'


def everything_in(*folders):
    files = [file for folder in folders for file in Path(folder).rglob("*") if file.is_file()]
    return b"".join(gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "value", "case", "listed"),
    [
        ("HF_TOKEN", SECRET, {"compile": 'sh cc.sh "$HF_TOKEN"'}, []),
        ("PLAIN", SECRET, {"compile": 'sh cc.sh "$MY_KEY"', "env": {"MY_KEY": "${PLAIN}"}}, []),
        ("DB_PASSWORD", f"it's {SECRET}", {"compile": ["sh", "cc.sh", "--key=${DB_PASSWORD}"]}, []),
        ("API_KEY", SECRET, {"compile": 'sh cc.sh "$@"', "flags": ["--key=${API_KEY}", "-O2"]}, []),
        ("INDEX", "https://me:madeUp%2BSecret@example.invalid/a", {"compile": 'sh cc.sh "$INDEX"'}, []),
        ("ODD", "ghp_madeUp0123456789012345678901234567", {"compile": 'sh cc.sh "$ODD"'}, []),
        ("PLAIN", SECRET, {"compile": ["sh", "cc.sh", "--password=${PLAIN}"]}, []),
        ("A_TOKEN", SECRET, {"compile": 'sh cc.sh $(printf me:%s "$A_TOKEN" | base64)'}, []),
        ("SEAT", SECRET, {"run": 'sh cc.sh "$SEAT" $(printf %s "$SEAT" | base64)'}, ["SEAT"]),
    ],
    ids=["an error", "env", "a list", "a flag", "a URL", "a token's form", "its use", "basic auth", "listed"],
)
def test_a_secret_is_nowhere(job, monkeypatch, tmp_path, name, value, case, listed):
    monkeypatch.setenv(name, value)
    out = tmp_path / "written"
    job.record({"regress.yml": json.dumps({"secrets": listed, "cases": {"m": case}}), "cc.sh": FAILING})
    job.branch({"cc.sh": FAILING.replace("$WHY", "no seat")})
    runs = [
        job.regress("check", f"--format={format}", "--junit", out / "junit.xml", status=1)
        for format in ("json", "markdown")
    ]
    runs.append(job.regress("explain", "m", "--out", out / "repro"))
    stored = everything_in(out, job.path / ".git/regress-baselines", os.environ["REGRESS_CACHE"])
    shown = "".join(done.stdout + done.stderr for done in runs)
    assert "no seat" in shown
    for form in ("madeUp", "bWFkZVVw"):
        assert form not in shown and form.encode() not in stored


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("junit", "<testsuite><testcase name='a'><failure message='denied: $TOKEN'/></testcase></testsuite>"),
        ("junit", "<testsuite><testcase name='a'><skipped message='denied: $TOKEN'/></testcase></testsuite>"),
        ("result-line", "RESULT time_us=denied$TOKEN"),
    ],
    ids=["a failure", "a skip", "a quoted value"],
)
def test_a_long_secret_in_a_file_of_results_is_masked_before_it_is_cut(job, monkeypatch, format, text):
    monkeypatch.setenv("TOKEN", "madeUp0" * 80)
    case = {"run": f'echo "{text}" > results', "read": {"format": format, "file": "results"}}
    job.commit({"regress.yml": json.dumps({"cases": {"m": case}})})
    shown = job.regress("run", "--format=json", status=None).stdout
    assert "denied" in shown and "madeUp" not in shown


@pytest.mark.parametrize(
    ("value", "format", "text"),
    [
        ("madeUp&<1>", "junit", "<testsuite><error message='denied madeUp&amp;&lt;1&gt;'/></testsuite>"),
        ("madeUp'\"1", "junit", "<testsuite><error message='denied madeUp&apos;&quot;1'/></testsuite>"),
        ("madeUp&12", "json", r'{"denied": "madeUp\u002612"}'),
        ("madeUp  of\twords", "result-line", "RESULT failed, denied madeUp  of\twords"),
        ("madeUp0123;", "result-line", "RESULT denied=madeUp0123; t_us=1\nRESULT denied=no t_us=1"),
    ],
    ids=["XML", "quotes in XML", "Go's JSON", "spaces", "a field's end"],
)
def test_a_secret_is_known_as_a_format_or_its_reader_spells_it(job, monkeypatch, value, format, text):
    monkeypatch.setenv("A_PASSWORD", value)
    job.commit({"regress.yml": f"cases: {{m: {{run: cat results, read: {format}}}}}", "results": text})
    shown = job.regress("run", "--format=json", status=None).stdout
    shown += everything_in(os.environ["REGRESS_CACHE"]).decode(errors="replace")
    assert "denied" in shown and "madeUp" not in shown


def test_a_command_is_stored_with_the_variables_name_and_its_reproducer_uses_it(job, monkeypatch, tmp_path):
    monkeypatch.setenv("LICENSE_KEY", SECRET)
    job.commit(
        {"regress.yml": 'cases: {m: {compile: [sh, cc.sh, "--key=${LICENSE_KEY}"]}}', "cc.sh": FAILING}
    )
    found = job.json("explain", "m", "--out", tmp_path / "repro")
    assert found["failure"]["command"] == 'sh cc.sh --key="${LICENSE_KEY}"'
    assert SECRET in subprocess.run(found["reproducer"], capture_output=True, text=True).stderr


@pytest.mark.usefixtures("watched")
def test_a_reproducer_holds_what_the_case_read_and_no_credentials(job, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", SECRET)
    script = f"ls -lR; cat token.h .env settings.ini login.json pip.conf; {FAILING}"
    job.commit({"regress.yml": "cases: {m: {compile: sh cc.sh}}", "cc.sh": script, "token.h": ""})
    job.write(
        {
            ".env": "A=1",
            "settings.ini": SECRET,
            "login.json": '{"private_key": "madeUp0123456789"}',
            "unread.txt": "",
            "pip.conf": "index = https://me:pw@example.invalid",
        }
    )
    found = job.json("explain", "m", "--out", tmp_path / "repro")
    assert {file.name for file in (tmp_path / "repro/files").iterdir()} - {"regress.yml"} == {
        "cc.sh",
        "token.h",
    }
    assert sum("may hold a secret" in note for note in found["notes"]) == 4


def test_outputs_that_hold_a_secret_are_neither_kept_nor_handed_over(job, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", SECRET)
    job.commit({"regress.yml": 'cases: {m: {compile: env > "$out/log", keep: true}}'})
    assert "hold the secret ${HF_TOKEN}" in job.regress("record").stderr
    job.regress("record", "--hand-over", tmp_path / "handed", status=3)
    assert SECRET.encode() not in everything_in(
        job.path / ".git/regress-baselines",
        tmp_path / "handed",
        Path(os.environ["REGRESS_CACHE"], "compiles"),
    )


@pytest.mark.parametrize(
    ("variables", "line"),
    [
        ({"POSTGRES_PASSWORD": "postgres"}, "db=postgres t_us={}"),
        ({"DATABASE_URL": "amqp://me:100@example.invalid"}, "db=a t_us={}"),
        ({}, "op=sk-learn-random-forest-fit t_us={}"),
    ],
)
@pytest.mark.heavy
def test_masking_changes_no_name_and_no_number(job, monkeypatch, variables, line):
    def rows(cost):
        return {"rows": f"RESULT {line.format(cost)}\nRESULT {line.replace(' ', '-again ').format(100)}\n"}

    job.record({"regress.yml": "cases: {m: {run: cat rows, read: result-line}}"} | rows(100))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    job.branch(rows(900))
    assert [row["verdict"] for row in job.check(1)["metrics"][:2]] == ["regressed", "unchanged"]


def test_a_run_gets_a_flag_that_holds_a_secret_whole(job, monkeypatch):
    monkeypatch.setenv("DB", "postgres://me:madeUp123@example.invalid")
    case = {"flags": ["${DB}"], "compile": 'touch "$out/a"', "run": 'test "$1" = "$DB"'}
    for _ in ("compiled", "cached"):
        assert (
            job.record({"regress.yml": json.dumps({"cases": {"m": case}})})["cases"][0]["status"] == "passed"
        )


def test_a_secret_in_a_baseline_of_the_first_release_is_masked_when_it_is_read(job, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", SECRET)
    job.record({"regress.yml": 'cases: {m: {compile: sh cc.sh "$HF_TOKEN"}}', "cc.sh": FAILING})
    (file,) = job.path.glob(".git/regress-baselines/*")
    stored = json.loads(gzip.decompress(file.read_bytes()).replace(b"${HF_TOKEN}", SECRET.encode()))
    del stored["cases"][0]["inputs"]
    file.write_bytes(gzip.compress(json.dumps(stored).encode()))
    file.rename(file.with_name(entry_name(*file.name.split(".")[:2], file, "json.gz")))
    assert (
        job.check(0)["verdict"] == "still-broken"
        and SECRET not in job.regress("history", "--format=json").stdout
    )


def test_a_secret_in_a_files_address_stays_out_of_the_error(job, monkeypatch):
    monkeypatch.setenv("SHARE_TOKEN", "madeUpSecret0123456789")
    job.write({"regress.yml": 'cases: {m: {files: {a: "http://example.invalid/${SHARE_TOKEN}/a"}, run: x}}'})
    assert "example.invalid/${SHARE_TOKEN}/a" in job.regress("run", status=2).stderr


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("NPM_AUTHTOKEN", "abcdefgh", True),
        ("PGPASSWORD", "hunter2", True),
        ("DB_PASS", "Hunter2Hunter2", True),
        ("AWS_SECRET_ACCESS_KEY", "/abc+def/ghi", True),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("MAX_TOKENS", "4096", False),
        ("LLVM_PASS", "loop-unroll", False),
        ("CACHE_KEY", "linux", False),
        ("TOKEN_FILE", "secrets/token.txt", False),
        ("OLDPWD", "/usr/share", False),
    ],
)
def test_what_looks_like_a_secret(name, value, is_secret):
    assert looks_secret(name, value) == is_secret
