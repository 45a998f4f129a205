"""What users catch."""


class CompileError(Exception):
    """A refusal: what is wrong, where in the model, and what to do."""


class InternalError(CompileError):
    """A fault in the compiler or a tool that it drives. The message says how to repeat it."""


class RunError(ValueError):
    """A compiled program cannot run on these inputs."""
