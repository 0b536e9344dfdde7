"""Keeps the rules of the real action's version 5 and later: a lone artifact gets no folder of its own."""

import json
import os
import shutil
import sys
from pathlib import Path

inputs = json.loads(os.environ["INPUTS"])
run = (inputs["github-token"] and inputs["run-id"]) or os.environ["GITHUB_RUN_ID"]
if inputs["github-token"] and not os.environ["STANDIN_READS_ACTIONS"]:
    sys.exit("Resource not accessible by integration: the token needs `actions: read`")
kept = Path(os.environ["STANDIN_ARTIFACTS"], run)
if inputs["name"] and not (kept / inputs["name"]).exists():
    sys.exit(f"Artifact not found for name: {inputs['name']}")
artifacts = [kept / inputs["name"]] if inputs["name"] else sorted(kept.glob(inputs["pattern"] or "*"))
for artifact in artifacts:
    flat = len(artifacts) == 1 or inputs["merge-multiple"] == "true"
    shutil.copytree(artifact, Path(inputs["path"], "" if flat else artifact.name), dirs_exist_ok=True)
