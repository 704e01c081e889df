"""Each file in `programs` prints the same with the JIT as without.

Its functions that are named `hot_…` must get compiled.
"""

import re
from pathlib import Path

import pytest

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
MODES = [",verify", ",deopt-every=7", ",invalidate-every=50,no=inline"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program_means_the_same(runner, program, mode):
    run = runner.same(str(program), options="sync,threshold=20" + mode)
    assert (run.status, run.err) == (0, "") and run.out
    hot = re.findall(r"^(?:async )?def (hot_\w+)", program.read_text(), re.MULTILINE)
    assert hot
    run.assert_compiled(*hot)


# Calls take more guards once these libraries are loaded.
@pytest.mark.parametrize("imports", ["runpy", "runpy, ctypes, greenlet"])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_units_are_the_same_in_every_process(runner, program, imports):
    source = f"import {imports}; runpy.run_path({str(program)!r}, run_name='__main__')"
    first, second = (runner.jitd("-c", source, options="sync,threshold=20") for _ in range(2))
    assert (first.status, first.err) == (0, "") and first.units
    assert first.units == second.units
    # Libraries and objects lie in this range, so this holds even without address randomization.
    constants = map(int, re.findall(r"iconst\[(\d+)\]", "".join(first.units)))
    assert not [it for it in constants if 0x5500_0000_0000 <= it < 0x8000_0000_0000]
