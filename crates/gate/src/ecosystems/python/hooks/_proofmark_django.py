"""Names the modules in scope to Django's own tests/runtests.py.

Without names it imports every test and makes every app's tables, which takes half a minute even for one test.
"""

import os
import sys

from _proofmark_records import ROOT, Records, Scope


def name_the_modules() -> None:
    tests = os.path.join(ROOT, "tests")
    is_djangos = os.path.abspath(sys.argv[0]) == os.path.join(tests, "runtests.py") and os.path.isfile(
        os.path.join(ROOT, "django", "test", "runner.py")
    )
    # Arguments or other settings may choose which tests there are.
    if not is_djangos or len(sys.argv) > 1 or "DJANGO_SETTINGS_MODULE" in os.environ or Records.is_nested():
        return
    paths = {os.path.join(ROOT, file or "") for file in Scope().files_to_load() or []}
    if all(path.startswith(tests + os.sep) and path.endswith(".py") for path in paths):
        modules = [path[len(tests) + 1 : -len(".py")].replace(os.sep, ".") for path in paths if os.path.isfile(path)]
        # The default database cannot run these. A whole run leaves them out, but naming one is an error.
        sys.argv += sorted(module for module in modules if not module.startswith("gis_tests."))
