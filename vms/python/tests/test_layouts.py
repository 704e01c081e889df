"""The check of CPython's private layouts, which move between patch releases."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent.with_name("csrc")
CHECK = SOURCES / "compatibility.c"

# A header, the declaration that gets a new field in front of it, and a word of the complaint.
MOVES = [
    ("internal/pycore_runtime_structs.h", r"struct \w+ ref_tracer;", "ref_tracer"),
    ("internal/pycore_runtime_structs.h", r"struct \w+ static_objects;", "static_objects"),
    ("internal/pycore_global_strings.h", r"STRUCT_FOR_ID\(__class__\)", "static_objects"),
    ("internal/pycore_interp_structs.h", r"_PyFrameEvalFunction eval_frame;", "eval_frame"),
    ("internal/pycore_interp_structs.h", r"uint8_t active_func_watchers;", "active_func_watchers"),
    ("internal/pycore_interp_structs.h", r"PyObject \*common_consts\[", "common_consts"),
    ("internal/pycore_interp_structs.h", r"_Py_GlobalMonitors monitors;", "monitors"),
    ("internal/pycore_instruments.h", r"_Py_LocalMonitors active_monitors;", "monitoring data"),
    ("internal/pycore_tstate.h", r"uintptr_t c_stack_top;", "c_stack_top"),
    ("internal/pycore_dict.h", r"Py_ssize_t dk_nentries;", "dict keys"),
    ("internal/pycore_dict.h", r"uint8_t valid;", "inline values"),
    ("internal/pycore_range.h", r"long step;", "range iterator"),
    ("internal/pycore_moduleobject.h", r"PyObject \*md_dict;", "module"),
]

ASK = """
import ctypes, sys
check = ctypes.PyDLL("./check.so")
check.jitd_check_layouts.restype = check.jitd_check_monitoring.restype = ctypes.c_char_p
sys.monitoring.use_tool_id(3, "check")
monitoring = ctypes.py_object(sys.monitoring)
print(check.jitd_check_layouts() or check.jitd_check_monitoring(monitoring, 3))
"""


def complaint_of_check(runner, headers):
    """Builds the check against these headers, and runs it on this CPython."""
    command = ["cc", "-shared", "-fPIC", "-DNDEBUG", f"-I{headers}", f"-I{headers}/internal"]
    subprocess.run([*command, CHECK, "-o", runner.folder / "check.so"], check=True)
    run = runner.python("-c", ASK)
    assert (run.err, run.status) == ("", 0)
    return run.out.strip()


def test_this_cpython_passes(runner):
    assert complaint_of_check(runner, sysconfig.get_path("include")) == "None"


@pytest.mark.parametrize(("header", "declaration", "word"), MOVES)
def test_a_field_that_has_moved_is_named(runner, header, declaration, word):
    headers = shutil.copytree(sysconfig.get_path("include"), runner.folder / "include")
    text, count = re.subn(declaration, r"void *added; \g<0>", (headers / header).read_text())
    assert count == 1
    (headers / header).write_text(text)
    assert word in complaint_of_check(runner, headers)


def test_the_check_names_each_field_of_the_runtime_the_interpreter_and_the_thread():
    owners = r"_PyRuntime\.|(?:interp|interpreter|State_\w+\(\)|tstate|thread)->"
    offsets = r"OFFSET\(\w+, (?:PyThreadState|_PyThreadStateImpl), "
    uses = re.compile(rf"(?:{owners}|{offsets}|_Py_ID\()(\w+)")
    used = {name for path in SOURCES.rglob("*.[ch]") for name in uses.findall(path.read_text())}
    assert "ref_tracer" in used
    assert used - set(uses.findall(CHECK.read_text())) == set()
