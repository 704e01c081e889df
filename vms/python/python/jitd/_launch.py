"""Runs a script, a module or a command as `python` itself would."""

import os
import runpy
import sys

import jitd
from jitd import _extension

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

USAGE = """\
usage: python -m jitd SCRIPT [ARGUMENT ...]
       python -m jitd -m MODULE [ARGUMENT ...]
       python -m jitd -c COMMAND [ARGUMENT ...]

A SCRIPT of - is the standard input. Python's own options go before `-m jitd`.
The JIT's go in the variable JITD, as in JITD=stats,log.
"""


def _fail(problem: str) -> "NoReturn":
    print(f"jitd: {problem}", file=sys.stderr)
    raise SystemExit(2)


def _set_first_path(path: str) -> None:
    """`python -m` has put the working directory there."""
    if not sys.flags.safe_path:
        sys.path[0] = path


def _fresh_main() -> "dict[str, Any]":
    namespace = vars(sys.modules["__main__"])
    builtins = namespace["__builtins__"]
    namespace.clear()
    loader = sys.modules["builtins"].__loader__
    namespace.update(__name__="__main__", __doc__=None, __package__=None, __loader__=loader)
    namespace.update(__spec__=None, __builtins__=builtins)
    return namespace


def _run_module(name: str, alters_argv: bool) -> bool:
    # It is what `python -m` calls.
    run = vars(runpy)["_run_module_as_main"]
    return _extension._native.run_call(run, (name, alters_argv))


def _run_command(command: str, namespace: "dict[str, Any]") -> bool:
    _set_first_path("")
    if command[:1].isspace():
        import textwrap

        command = textwrap.dedent(command)
    try:
        code = compile(command, "<string>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return _extension._native.run_call(compile, (command, "<string>", "exec"))
    import linecache

    # So that a traceback shows its lines.
    vars(linecache)["_register_code"](code, command, "<string>")
    return _extension._native.run_call(exec, (code, namespace))


def _holds_modules(path: str) -> bool:
    """Whether it is a folder or a zip file."""
    for hook in sys.path_hooks:
        try:
            hook(path)
        except ImportError:
            continue
        return True
    return False


def _run_script(path: str) -> bool:
    if path == "-":
        _set_first_path("")
        return _extension._native.run_file(os.dup(0), "<stdin>")
    absolute = os.path.join(os.getcwd(), path)
    if _holds_modules(absolute):
        sys.path[: not sys.flags.safe_path] = [absolute]
        return _run_module("__main__", False)
    try:
        descriptor = os.open(absolute, os.O_RDONLY)
    except OSError as error:
        _fail(f"can't open file {absolute!r}: [Errno {error.errno}] {error.strerror}")
    _set_first_path(os.path.dirname(os.path.realpath(absolute)))
    return _extension._native.run_file(descriptor, absolute)


def _start_again_without_jitd(arguments: list[str]) -> "NoReturn":
    """With the same options for the interpreter, as far as it tells them."""
    options = getattr(sys, "orig_argv", [])[1 : -len(arguments) - 1]
    if options:
        # The last ends with the `m`, and may have others before it.
        options[-1:] = [options[-1][:-1]] if len(options[-1]) > 2 and options[-1][-1] == "m" else []
    if _extension.is_loaded:
        _extension._native.report()
    sys.stderr.flush()
    os.execv(sys.executable, [sys.executable, *options, *arguments])


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE, end="")
        return
    first = arguments[0] if arguments else ""
    is_option = first.startswith("-") and first != "-"
    if is_option and first[:2] not in ("-m", "-c"):
        _fail(f"unknown option {first!r}\n{USAGE.rstrip()}")
    if is_option and first[2:]:
        arguments[:1] = [first[:2], first[2:]]
    if len(arguments) < 1 + is_option:
        _fail(f"there is nothing to run\n{USAGE.rstrip()}")

    jitd.enable()
    if _extension.problem:
        _start_again_without_jitd(sys.argv[1:])
    namespace = _fresh_main()
    program = arguments.pop(1) if is_option else first
    sys.argv[:] = arguments
    if not is_option:
        has_succeeded = _run_script(program)
    elif arguments[0] == "-m":
        has_succeeded = _run_module(program, True)
    else:
        has_succeeded = _run_command(program, namespace)
    if not (has_succeeded or sys.flags.inspect):
        raise SystemExit(1)
