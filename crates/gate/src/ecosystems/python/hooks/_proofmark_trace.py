"""Records which changed statements run, by inserting a call before each one when its file is imported.

Other code runs at full speed, and sys.settrace stays free for the project's own coverage tool.
"""

import ast
import builtins
import importlib.machinery
import json
import os
import sys
from typing import Any, Dict, List, Optional, Set, Tuple

ROOT = os.path.realpath(os.environ["PROOFMARK_ROOT"])
HITS = os.path.join(os.environ["PROOFMARK_REPORTS"], "python.hits")
PROBE = "__proofmark_ran__"
# This variable passes the current test's label to any Python process that the test starts.
RUNNING = "PROOFMARK_TEST"

# Keep references to these now, because tests may mock them.
encode, open_file, write, close, putenv = json.JSONEncoder().encode, os.open, os.write, os.close, os.putenv

Point = Dict[str, Any]

points: Dict[str, List[Point]] = {}
recorded: Set[Tuple[str, Optional[int]]] = set()
running: List[Optional[str]] = [os.environ.get(RUNNING) or None]


def begin_test(label: Optional[str]) -> None:
    running[0] = label
    recorded.clear()
    # Only a short ASCII label is safe to put in an environment variable.
    fits = label is not None and len(label) < 1000 and all(" " <= it <= "~" for it in label)
    # putenv leaves os.environ unchanged, which a test may check.
    putenv(RUNNING, label if label and fits else "")


def ran(file: str, point: Optional[int]) -> None:
    if (file, point) in recorded:
        return
    recorded.add((file, point))
    try:
        descriptor = open_file(HITS, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        write(descriptor, (encode({"file": file, "point": point, "test": running[0]}) + "\n").encode())
        close(descriptor)
    except OSError:
        pass  # A test may have run out of file descriptors or dropped privileges. Tracing must not fail it.


def traced_name(path: str) -> Optional[str]:
    if not any(os.path.basename(name) == os.path.basename(path) for name in points):
        return None
    name = os.path.relpath(os.path.realpath(path), ROOT)
    return name if name in points else None


def probe(file: str, point: int, at: Any) -> Any:
    call: Any = ast.parse(f"{PROBE}({file!r}, {point})", mode="eval")
    for node in ast.walk(call.body):
        ast.copy_location(node, at)
    return call.body


def add_probes(tree: Any, file: str) -> bool:
    """Inserts a call before each point, and returns whether that worked. A JIT such as Numba would reject the calls."""
    statements = {tuple(it["start"]): at for at, it in enumerate(points[file]) if not it["is_expression"]}
    expressions = [(at, it) for at, it in enumerate(points[file]) if it["is_expression"]]
    nodes: List[Any] = list(ast.walk(tree))
    if any("jit" in ast.dump(it) for node in nodes for it in getattr(node, "decorator_list", [])):
        return False
    for node in nodes:
        if isinstance(node, ast.Lambda):
            start = [node.body.lineno, node.body.col_offset]
            around = [at for at, it in expressions if [node.lineno, node.col_offset] < it["start"] <= start < it["end"]]
            calls = [probe(file, at, node.body) for at in around]
            node.body = ast.copy_location(ast.BoolOp(ast.Or(), [*calls, node.body]), node.body) if calls else node.body
            continue
        for body in (getattr(node, field, []) for field in ("body", "orelse", "finalbody")):
            for index, statement in reversed(list(enumerate(body if isinstance(body, list) else []))):
                at = statements.pop((statement.lineno, statement.col_offset), None)
                if at is not None:
                    body.insert(index, ast.copy_location(ast.Expr(probe(file, at, statement)), statement))
    # Before Python 3.8 some statements have no column, so their points are left over.
    return not statements


def trace_script(file: str) -> None:
    """Traces the main script line by line. Python does not import it, so no calls can be inserted."""
    lines: Dict[int, List[int]] = {}
    for at, point in enumerate(points[file]):
        lines.setdefault(point["start"][0], []).append(at)

    def on_line(frame: Any, event: str, _: Any) -> Any:
        if event == "line":
            for at in lines.get(frame.f_lineno, []):
                ran(file, at)
        return on_line

    ran(file, None)
    sys.settrace(lambda frame, event, _: on_line if frame.f_globals.get("__name__") == "__main__" else None)


def install(files: Dict[str, List[Point]]) -> None:
    points.update(files)
    setattr(builtins, PROBE, ran)
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def get_traced_code(self: Any, module: str) -> Any:
        file = traced_name(str(self.path))
        if file is not None:
            tree: Any = compile(self.get_data(self.path), self.path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
            if add_probes(tree, file):
                ran(file, None)
                return compile(tree, self.path, "exec", dont_inherit=True)
        return get_code(self, module)

    loader.get_code = get_traced_code
    script = traced_name(getattr(sys, "argv", [""])[0])
    if script is not None:
        trace_script(script)
