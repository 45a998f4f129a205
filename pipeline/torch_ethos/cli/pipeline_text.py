"""MLIR's textual pipelines, such as `builtin.module(cse, quantize{precision=int16})`, with our passes in them."""

from __future__ import annotations

import re
import shlex
from dataclasses import fields

from torch_ethos_dialect.passes import Pass, Step

_CLOSERS = {"(": ")", "{": "}"}
_MAX_DEPTH = 32


class PipelineError(ValueError):
    pass


def parse_pipeline(text: str) -> list[Step]:
    steps: list[Step] = []
    for item in _split(text):
        match = re.fullmatch(r"([\w.-]+)\s*(?:\{(.*)\}|\((.*)\))?", item, re.DOTALL)
        if not match:
            raise PipelineError(f"cannot read {item!r} as a pass")
        name, options, nested = match.groups()
        if nested is None:
            steps.append(make_step(name, options or ""))
        elif name == "builtin.module":
            steps += parse_pipeline(nested)
        else:  # our passes visit every function anyway
            steps += [step if isinstance(step, Pass) else f"{name}({step})" for step in parse_pipeline(nested)]
    return steps


def _split(text: str) -> list[str]:
    """At the commas that no bracket or quote encloses."""
    items, start, expected = [], 0, []
    for token in re.finditer(r"""'[^']*'|"[^"]*"|[(){},]""", text):
        if token[0] in _CLOSERS:
            expected.append(_CLOSERS[token[0]])
        elif token[0] in ")}" and (not expected or expected.pop() != token[0]):
            raise PipelineError(f"unbalanced {token[0]!r} in the pipeline {text!r}")
        elif token[0] == "," and not expected:
            items.append(text[start : token.start()])
            start = token.end()
        if len(expected) > _MAX_DEPTH:
            raise PipelineError(f"the pipeline is nested more than {_MAX_DEPTH} deep")
    if expected:
        raise PipelineError(f"the pipeline {text!r} lacks a closing {expected[-1]!r}")
    return [item.strip() for item in [*items, text[start:]] if item.strip()]


def make_step(name: str, options: str) -> Step:
    """`options` is like `precision=int16 samples='my data.npz'`. A name that is not ours is left to MLIR."""
    if name not in Pass.registry:
        return f"{name}{{{options}}}" if options else name
    defaults = {field.name.replace("_", "-"): field.default for field in fields(Pass.registry[name]) if field.repr}
    settings = {}
    try:
        for option in shlex.split(options):
            key, _, value = option.partition("=")
            if key not in defaults:
                raise ValueError(f"it has no option {key!r}; its options are: {', '.join(defaults) or '(none)'}")
            kind: type = type(defaults[key])
            settings[key.replace("-", "_")] = (
                value.lower() in ("", "1", "true") if kind is bool else kind(value) if kind in (int, float) else value
            )
        return Pass.registry[name](**settings)
    except ValueError as error:
        raise PipelineError(f"bad options for {name}: {error}") from None
