"""Builds the Dockerfile with buildah, on a base from debootstrap, so that no image registry is needed."""

import json
import os
import shutil
import ssl
import tempfile
from pathlib import Path

import pytest
from native.probing import NATIVE, succeed
from support import ROOT, TOOL_CACHE, named, need

pytestmark = pytest.mark.heavy


def debian():
    base = TOOL_CACHE / "debian-bookworm"
    if not base.exists():
        TOOL_CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=TOOL_CACHE) as partial:
            succeed("debootstrap", "--variant=minbase", "bookworm", f"{partial}/root")
            succeed("rm", "-r", f"{partial}/root/var/cache/apt/archives")
            Path(partial, "root").rename(base)
    return base


@pytest.fixture
def buildah(tmp_path):
    need("buildah", "debootstrap")
    if os.geteuid() and not os.environ.get("CI"):
        pytest.skip("debootstrap needs root")
    store = tmp_path / "store"
    options = "--storage-driver=vfs", f"--root={store}/images", f"--runroot={store}/run"
    yield lambda *arguments: succeed("buildah", *options, *arguments).strip()
    shutil.rmtree(store, ignore_errors=True)


def test_an_example_goes_through_check_as_an_ordinary_user(tmp_path, buildah):
    base = buildah("from", "scratch")
    buildah("add", base, debian(), "/")
    # The host may reach its package index through a proxy with its own certificate.
    buildah("add", base, ssl.get_default_verify_paths().cafile, "/host-ca.crt")
    # As in Debian's own images: dpkg does not wait for the disk after each file.
    (tmp_path / "unsynced").write_text("force-unsafe-io\n")
    buildah("add", base, tmp_path / "unsynced", "/etc/dpkg/dpkg.cfg.d/unsynced")
    buildah("config", "--env=PIP_CERT=/host-ca.crt", base)
    buildah("commit", "--rm", base, "base")
    buildah("bud", "--isolation=chroot", "--pull-never", "--build-arg=BASE=base", "--tag=regress", ROOT)

    job = buildah("from", "--pull-never", "regress")
    buildah("add", "--chown=regress", job, NATIVE / "cpu", "/home/regress/suite")
    script = """
        id -u
        cd suite
        git init -q -b main && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm base
        test -f "$(regress show include-dir)/regress_probe.h"
        regress check --base main -k 'matmul[size=64]' --format json
    """
    user, report = buildah("run", "--isolation=chroot", job, "bash", "-ec", script).split("\n", 1)
    assert user == "1001"
    case = named(json.loads(report)["cases"], "matmul[size=64]")
    assert case["verdict"] == "unchanged"
    assert named(case["metrics"], "p50_us")["head"] > 0
