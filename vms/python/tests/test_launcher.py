"""`python -m jitd` behaves as `python` does."""

import signal
import zipfile

import pytest

SHOW = """
import sys, traceback
print(sys.argv, sys.path[0], __name__, sorted(globals()), globals().get("__file__"), not __spec__)
print([frame.name for frame in traceback.extract_stack()])
"""


@pytest.mark.parametrize(
    "args",
    [
        ["tools/show.py", "-m", "two words"],
        ["-m", "tools.show", "-c"],
        ["-mtools.show"],
        ["-c", SHOW, "last"],
        ["tools"],
        ["tools.zip", "x"],
        ["-", "x"],
    ],
    ids=["script", "module", "joined", "command", "folder", "zip", "stdin"],
)
def test_the_program_sees_what_it_would_without_jitd(runner, args):
    runner.write(SHOW, "tools/show.py")
    runner.write(SHOW, "tools/__main__.py")
    with zipfile.ZipFile(runner.folder / "tools.zip", "w") as archive:
        archive.writestr("__main__.py", SHOW)
    assert "__main__" in runner.same(*args, stdin=SHOW, options="").out


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("def f():\n    1 / 0\nf()", 1),
        ("x = (", 1),
        ("raise SystemExit(3)", 3),
        ("raise SystemExit('gone')", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
    ],
)
@pytest.mark.parametrize("args", [["program.py"], ["-m", "program"], ["-c", "import program"]])
def test_a_program_ends_as_it_would_without_jitd(runner, args, source, status):
    runner.write(source)
    assert runner.same(*args, options="").status == status


def test_a_script_is_read_as_python_reads_it(runner):
    (runner.folder / "marked.py").write_bytes(b"\xef\xbb\xbfprint('a')\r\nprint('b')\r\n")
    (runner.folder / "latin.py").write_bytes(b"# coding: latin-1\nprint(ascii('\xe9'))\n")
    assert runner.same("marked.py", options="").out == "a\nb\n"
    assert runner.same("latin.py", options="").out == "'\\xe9'\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [([], "nothing to run"), (["-m"], "nothing to run"), (["-x"], "'-x'"), (["no.py"], "no.py")],
)
def test_a_mistake_is_named(runner, args, message):
    run = runner.jitd(*args, options="")
    assert run.status == 2 and message in run.err


def test_an_unknown_option_gets_one_warning(runner):
    run = runner.jitd("-c", "print(1)", options="treshold=5")
    assert (run.out, run.err.count("\n")) == ("1\n", 1) and "threshold" in run.err


def test_without_its_extension_it_warns_once_and_the_program_runs(runner):
    runner.write("import sys\nsys.modules['jitd._native'] = None", "broken/sitecustomize.py")
    source = "import sys; print(sys.argv, sys.flags.optimize)"
    run = runner.python("-O", "-m", "jitd", "-c", source, "x", env={"PYTHONPATH": "broken"})
    assert (run.out, run.status) == ("['-c', 'x'] 1\n", 0)
    assert run.err.count("\n") == 1 and "its extension does not load" in run.err

    source = "import jitd; print(jitd.enable(), jitd.enable(), jitd.stats(), jitd.off(lambda: 1)())"
    run = runner.python("-c", source, env={"PYTHONPATH": "broken"})
    assert (run.out, run.err.count("\n")) == ("False False {} 1\n", 1)
