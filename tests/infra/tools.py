"""Finding and running the outside tools."""

import os
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

from tests.harness.tools import require

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"
HERE = Path(__file__).parent


def find(command: str) -> str:
    return str(require(shutil.which(command), command))


def run(*command: object, **environment: str) -> subprocess.CompletedProcess[str]:
    """With none of the developer's own settings."""
    private = ("DEPLOY_", "FIXIT", "AZURE", "WEBSITE_", "IDENTITY_", "BC_", "PYTHONPATH")
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(private)}
    return subprocess.run(
        [str(word) for word in command],
        cwd=ROOT,
        env=inherited | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        start_new_session=True,  # A pretend Ctrl-C goes to its whole process group.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # As at a terminal.
    )


def offline_python(command: str) -> list[Path]:
    """The start of a command line that runs a script in a tool's own Python, with no network."""
    python = Path(find(command)).resolve().with_name("python")
    require(python.exists(), command)
    return [python, HERE / "programs" / "offline.py"]
