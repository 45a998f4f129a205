"""torch-ethos-opt: like mlir-opt, with this project's passes and MLIR's own."""

from __future__ import annotations

import argparse
import inspect
import re
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from torch_ethos import pipeline
from torch_ethos.cli.diagnostics import Diagnostic, mismatches
from torch_ethos.cli.pipeline_text import PipelineError, make_step, parse_pipeline
from torch_ethos.cli.shell import load_plugin, run_command
from torch_ethos.errors import CompileError
from torch_ethos.files import write_all
from torch_ethos.quiet import no_python_noise
from torch_ethos.target import ACCELERATORS, Target
from torch_ethos_dialect.base import new_context, verify_variadic
from torch_ethos_dialect.graph import Source, body, cpu_reason, functions
from torch_ethos_dialect.passes import Pass, Step, run_passes, step_name
from torch_ethos_dialect.rewrite import OpError

_SEPARATOR = "// -----"


def _parser() -> argparse.ArgumentParser:
    order = [step_name(step) for step in pipeline.passes()]
    rows = []
    for name, kind in sorted(Pass.registry.items(), key=lambda item: [*order, item[0]].index(item[0])):
        options = " ".join(f"{f.name.replace('_', '-')}={f.default}" for f in fields(kind) if f.repr)
        rows.append(f"  --{name}{f'=[{options}]' if options else ''}\n      {inspect.getdoc(kind)}")
    parser = argparse.ArgumentParser(
        "torch-ethos-opt",
        description=__doc__,
        epilog="passes, in the compiler's order (MLIR's own, such as --cse, work too):\n" + "\n".join(rows),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("input", nargs="?", default="-", help="a file of IR; stdin by default")
    parser.add_argument("-o", dest="output", default="-", help="where to write; stdout by default")
    parser.add_argument("--pass-pipeline", metavar="TEXT", help="passes in MLIR's textual form")
    parser.add_argument("--target", choices=ACCELERATORS, metavar="NAME", help="replaces the module's npu.target")
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE", help="Python that defines more passes")
    parser.add_argument("--split-input-file", action="store_true", help=f"treat each part between {_SEPARATOR} alone")
    parser.add_argument("--verify-diagnostics", action="store_true", help="check the expected-* comments")
    parser.add_argument("--mlir-print-ir-after-all", action="store_true", help="print the IR to stderr after each pass")
    parser.add_argument("--mlir-print-debuginfo", action="store_true", help="print locations")
    parser.add_argument(
        "--mlir-print-local-scope", action="store_true", help="print locations in line, without aliases"
    )
    parser.add_argument("--mlir-print-op-generic", action="store_true", help="print the form that tosa-translate reads")
    parser.add_argument("--mlir-elide-elementsattrs-if-larger", type=int, metavar="N", help="hide large constants")
    parser.add_argument("--mlir-timing", action="store_true", help="print each pass's time to stderr")
    return parser


def _parse_arguments(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[Step]]:
    """Passes run in the order of their flags, which argparse would lose."""
    parser, others = _parser(), []
    steps: list[tuple[str | None, str]] = []
    known = {option for action in parser._actions for option in action.option_strings}
    remaining = iter(arguments)
    for argument in remaining:
        flag, has_value, value = argument.partition("=")
        flag = flag if flag in known or not re.match(r"-\w", flag) else f"-{flag}"  # mlir-opt takes one dash too
        if flag == "--pass-pipeline":
            steps.append((None, value if has_value else next(remaining, "")))
        elif flag.startswith("--") and flag not in known:
            steps.append((flag[2:], value))
        else:
            others.append(flag + has_value + value)
    options = parser.parse_args(others)
    for plugin in options.plugin:
        load_plugin(plugin)
    try:
        return options, [s for name, text in steps for s in ([make_step(name, text)] if name else parse_pipeline(text))]
    except PipelineError as error:
        parser.error(str(error))


def _diagnostic(location: ir.Location, severity: str, message: str, file: str) -> Diagnostic:
    source = Source.at(ir.Location.from_attr(location.attr))  # a diagnostic's location lacks its subclass
    return Diagnostic(severity, file if source.file in ("", "-") else source.file, source.line, message)


def _process(text: str | bytes, steps: list[Step], options: argparse.Namespace) -> tuple[str, list[Diagnostic]]:
    def configure(manager: PassManager) -> None:
        if options.mlir_timing:
            manager.enable_timing()
        if options.mlir_print_ir_after_all:
            manager.enable_ir_printing(
                large_elements_limit=options.mlir_elide_elementsattrs_if_larger,
                enable_debug_info=options.mlir_print_debuginfo,
            )

    with new_context(), ir.Location.unknown(), no_python_noise():
        try:
            module = ir.Module.parse(text)
            verify_variadic(module.operation)
            if options.target:
                Target.named(options.target).attach(module.operation)
            refused = _refusals(module, options.input)
            run_passes(module, steps, configure)
        except ir.MLIRError as error:
            return "", [_diagnostic(d.location, "error", d.message, options.input) for d in error.error_diagnostics]
        except OpError as error:
            return "", [_diagnostic(error.location, "error", str(error), options.input)]
        printed = module.operation.get_asm(
            large_elements_limit=options.mlir_elide_elementsattrs_if_larger,
            enable_debug_info=options.mlir_print_debuginfo,
            print_generic_op_form=options.mlir_print_op_generic,
            use_local_scope=options.mlir_print_local_scope,
        )
        return printed, [remark for remark in _refusals(module, options.input) if remark not in refused]


def _refusals(module: ir.Module, file: str) -> list[Diagnostic]:
    blocks = [body(function) for function in functions(module.operation) if len(function.regions[0].blocks)]
    reasons = [(op.location, cpu_reason(op)) for block in blocks for op in block]
    return [_diagnostic(place, "remark", f"stays on the CPU: {why}", file) for place, why in reasons if why]


def _parts(data: bytes, split: bool) -> list[str | bytes]:
    """Each part keeps its line numbers."""
    if data.startswith(b"ML\xefR"):  # bytecode
        return [data]
    parts, lines = [], 0
    text = data.decode("utf-8-sig", "replace")
    for part in re.split(rf"(?m)^{_SEPARATOR}\s*?$", text) if split else [text]:
        parts.append("\n" * lines + part)
        lines += part.count("\n")
    return list(parts)


def run(arguments: Sequence[str]) -> int:
    options, steps = _parse_arguments(arguments)
    for step in (step for step in steps if isinstance(step, str)):
        pipeline.check_known(step)
    data = sys.stdin.buffer.read() if options.input == "-" else Path(options.input).read_bytes()
    if steps and b"dense_resource<__elided__>" in data:
        raise CompileError("this IR was printed without its large constants, which the passes need")
    outputs, failed = [], False
    for part in _parts(data, options.split_input_file):
        output, reported = _process(part, steps, options)
        if options.verify_diagnostics:
            reported = list(mismatches(str(part), options.input, reported))
        print(*reported, sep="\n", end="\n" if reported else "", file=sys.stderr)
        failed |= any(diagnostic.severity == "error" for diagnostic in reported)
        outputs.append(output)
    result = f"\n{_SEPARATOR}\n".join(outputs)
    if options.output == "-":
        print(result)
    elif not failed:
        _write(Path(options.output), result.encode())
    return int(failed)


def _write(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or /dev/null must not be replaced
        path.write_bytes(content)
    else:
        write_all(path.resolve().parent, {path.resolve().name: content})


def main() -> int:
    return run_command("torch-ethos-opt", lambda: run(sys.argv[1:]))
