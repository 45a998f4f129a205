"""Which line of the user's model an FX node comes from."""

from __future__ import annotations

import re
from pathlib import Path

import torch
from torch import fx

from torch_ethos_dialect.graph import Source

_TORCH_FOLDER = str(Path(torch.__file__).parent)
_OUR_FOLDER = str(Path(__file__).parents[1])


def is_users_file(file: str) -> bool:
    return not file.startswith((_TORCH_FOLDER, _OUR_FOLDER, "<eval_with_key>", "<frozen")) and "contextlib" not in file


def source_of(node: fx.Node) -> Source:
    """The innermost module, and the innermost line that is not PyTorch's own."""
    modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    frames = re.findall(r'File "([^"]+)", line (\d+)', node.meta.get("stack_trace") or "")
    file, line = next((frame for frame in reversed(frames) if is_users_file(frame[0])), ("", 0))
    return Source(modules[-1] if modules else "", file, int(line))


def module_names(graph: fx.Graph) -> set[str]:
    return {path for node in graph.nodes for path, _ in node.meta.get("nn_module_stack", {}).values() if path}
