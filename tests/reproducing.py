"""Tries a reproducer as someone who was sent only its folder would."""

import os
import shutil
import subprocess
from pathlib import Path

from support import ROOT


def errors_elsewhere(project, explanations, tmp_path):
    """What each script prints as it fails, once the project and its cache are gone."""
    cache, scripts = os.environ["REGRESS_CACHE"], []
    for index, found in enumerate(explanations):
        folder = shutil.copytree(Path(found["reproducer"]).parent, tmp_path / "sent on" / str(index))
        scripts.append(folder / "repro.sh")
    shutil.rmtree(project.path)
    shutil.rmtree(cache)
    printed = []
    for script in scripts:
        assert not any(place in script.read_text() for place in (cache, str(ROOT / "src")))
        done = subprocess.run([script], cwd="/", capture_output=True, text=True)
        assert done.returncode, done.stdout + done.stderr
        printed.append(done.stdout + done.stderr)
    return printed
