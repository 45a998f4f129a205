"""`--verify-diagnostics`: comments such as `// expected-error @+1 {{some text}}` against what was reported."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_EXPECTATION = re.compile(r"expected-(error|warning|remark)(-re)?\s*(?:@(below|above|[+-]\d+))?\s*\{\{(.*)\}\}")


class Diagnostic(NamedTuple):
    severity: str
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.severity}: {self.message}"


def mismatches(text: str, file: str, reported: list[Diagnostic]) -> Iterator[Diagnostic]:
    lines, unexpected = text.split("\n"), list(reported)
    for number, line in enumerate(lines, 1):
        if not (match := _EXPECTATION.search(line)):
            continue
        severity, is_pattern, offset, wanted = match.groups()
        step = {"below": 1, "above": -1}.get(offset, 0)
        at = number + (step or int(offset or 0))
        while step and 0 < at <= len(lines) and _EXPECTATION.search(lines[at - 1]):
            at += step
        parts = re.split(r"\{\{(.*?)\}\}", wanted) if is_pattern else [wanted]
        pattern = "".join(part if index % 2 else re.escape(part) for index, part in enumerate(parts))
        found = [d for d in unexpected if (d.severity, d.line) == (severity, at) and re.search(pattern, d.message)]
        unexpected = [d for d in unexpected if d not in found]
        if not found:
            yield Diagnostic("error", file, number, f'expected {severity} "{wanted}" was not produced')
    yield from (d._replace(severity="error", message=f"unexpected {d.severity}: {d.message}") for d in unexpected)
