#!/usr/bin/env bash
# Makes a scratch repository whose change bumps IREE from 3.7.1 to 3.8.0, and checks that change.
# Arguments go to `regress check`.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
repository=$(mktemp -d -t regress-demo-XXXXXX)
cp -r "$here/regress.yml" "$here/models" "$repository"
cd "$repository"
[ "$(uname -m)" = x86_64 ] || sed -i 's/x86-64-v3/host/' regress.yml

commit() {
  git add --all
  git -c user.name=demo -c user.email=demo@example.invalid -c commit.gpgsign=false commit --quiet --no-verify -m "$1"
}
git init --quiet --initial-branch=main
commit "Add three models"
git switch --quiet --create bump-iree
sed -i 's/==3\.7\.[01]/==3.8.0/g' regress.yml
commit "Bump IREE to 3.8.0"

echo "In $repository: regress check --base main" >&2
status=0
regress check --base main "$@" || status=$?
echo "regress exited with $status; 1 means that something regressed." >&2
[ "$status" = 1 ]
