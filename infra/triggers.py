"""Print the functions that a package declares: `triggers.py PACKAGE.zip <APP_SETTINGS.json`.

They depend on the release and on the settings, so the package's own code is asked.
"""

import importlib
import json
import os
import sys
import tempfile
import zipfile


def function_names(package: str, settings: dict[str, str]) -> list[str]:
    with zipfile.ZipFile(package) as archive, tempfile.TemporaryDirectory() as folder:
        # The package's libraries are for Azure's platform, so this environment's stand in.
        own = [name for name in archive.namelist() if not name.startswith(".python_packages/")]
        archive.extractall(folder, own)
        for name in [name for name in os.environ if name.upper().startswith("FIXIT")]:
            del os.environ[name]
        os.environ.update(settings)
        sys.path.insert(0, folder)
        functions = importlib.import_module("function_app").app.get_functions()
        return sorted(function.get_function_name() for function in functions)


if __name__ == "__main__":
    listed = json.load(sys.stdin)
    print(*function_names(sys.argv[1], {each["name"]: each["value"] or "" for each in listed}))
