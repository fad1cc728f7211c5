#!/usr/bin/env bash
# Builds the zip that runs on Azure. `infra/package.sh --help` lists the options.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$PATH:$root/.venv/bin
python=$root/.venv/bin/python
[[ -x $python ]] || python=python3
exec "$python" "$root/infra/package.py" "$@"
