"""Prints the installed grader's release, and whether its files are still that release's."""

import json
from base64 import urlsafe_b64encode
from hashlib import new
from importlib.metadata import PackagePath, distribution


def is_intact(file: PackagePath) -> bool:
    if file.hash is None:
        return False
    digest = new(file.hash.mode, file.read_binary()).digest()
    return urlsafe_b64encode(digest).decode().rstrip("=") == file.hash.value


grader = distribution("swebench")
# An editable install lists none of these, and so counts as modified.
sources = [file for file in grader.files or [] if file.parts[0] == "swebench" and file.suffix == ".py"]
modified = not sources or not all(map(is_intact, sources))
print(json.dumps({"name": "swebench", "version": grader.version, "modified": modified}))
