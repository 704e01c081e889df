"""What compiled code does without exits, calls or allocations."""

import re
import textwrap

import pytest

STEADY = {
    "exceptions": """
        try:
            with contextlib.suppress(KeyError):
                {}[i]
            raise ValueError(i)
        except ValueError as error:
            total += error.args[0]
        finally:
            total += 1
    """,
    "calls": "total += anything(i, *[1], key=2, **{'more': 3}) + (lambda: i)() + len(f'{i!r:3}')",
    "comprehensions": "total += sum(x for x in [y for y in range(3)]) + len({z: z for z in 'ab'})",
    "matching": """
        match [i, {"key": 1}]:
            case [int(a), {"key": b}]:
                total += a + b
    """,
    "imports": "from os import path; total += len(path.sep)",
    "big_ints": "total += (i + 2**70) * 3 % 5",
    "finalizers": "Mortal()",
    "frames": "total += sys._getframe().f_lineno",
    "coroutines": "total += len(list(waiting(i).__await__()))",
}

PROGRAM = """
import contextlib, sys, types
import jitd

def anything(*args, **keywords):
    return 1

class Mortal:
    def __del__(self):
        pass

@types.coroutine
def pause(i):
    yield i

async def waiting(i):
    await pause(i)

def work(n):
    total = 0
    for i in range(n):
{body}

for _ in range(60):
    work(20)
before = jitd.stats()
work(3000)
after = jitd.stats()
assert after["compiles"] == before["compiles"], (before, after)
# The collector may interrupt it.
assert after["deopts"] - before["deopts"] < 10, (before, after)
"""


@pytest.mark.parametrize("name", STEADY)
def test_warm_code_takes_no_exits(runner, name):
    body = textwrap.indent(textwrap.dedent(STEADY[name]).strip(), " " * 8)
    runner.passes(PROGRAM.format(body=body)).assert_compiled("work")


def test_methods_properties_and_constructors_leave_no_call_in_a_loop(runner):
    source = """
        class Base:
            def __init__(self, x):
                self.x = x

        class Point(Base):
            def __init__(self, x):
                super().__init__(x)

            @property
            def twice(self):
                return self.x * 2.0

        def work(n):
            total = 0.0
            for i in range(n):
                total += Point(i + 0.5).twice
            return total > 0

        assert all(work(3) for _ in range(200))
    """
    run = runner.passes(source)
    run.assert_compiled("work")
    unit = [text for text in run.units if 'function f0 "work ' in text][-1]
    assert all(f'"{name} ' in unit for name in ["Point.__init__", "Base.__init__", "Point.twice"])
    (allocator,) = re.findall(r'symbol (s\d+) "jitd_new_instance"', unit)
    assert f"symbol[{allocator}]" not in unit and "run_guest" not in unit


def test_a_rebound_global_invalidates_once_and_is_then_loaded(runner):
    run = runner.passes("""
        import operator
        step = 1
        def work():
            return step
        for step_now in range(1, 6):
            assert set(map(operator.call, [work] * 50)) == {step_now}
            step = step_now + 1
    """)
    run.assert_compiled("work")
    assert len([it for it in run.events("invalidate", "work ") if "step was bound" in it]) == 1


def test_a_module_level_loop_is_entered_while_it_runs(runner):
    run = runner.passes("total = 0\nfor i in range(1000):\n    total += i\nassert total == 499500")
    run.assert_compiled("<module>")
    assert run.stats["osr_entries"] > 0


def test_the_sampler_finds_hot_code_under_the_default_options(runner):
    source = """
        import jitd
        def work():
            while not jitd.stats()["osr_entries"]:
                total = 0
                for i in range(100_000):
                    total += i
        work()
    """
    runner.passes(source, options="").assert_compiled("work")


def test_compiled_code_keeps_no_function_or_class_alive(runner):
    runner.passes("""
        import gc, weakref
        namespace = {}
        exec("class C:\\n def m(self): return 1\\ndef work(): return C().m()", namespace)
        for _ in range(100):
            namespace["work"]()
        names = namespace["work"], namespace["work"].__code__, namespace["C"]
        references = [weakref.ref(it) for it in names]
        del namespace, names
        gc.collect()
        assert [it() for it in references] == [None] * 3
    """).assert_compiled("work")


def test_a_branch_that_first_runs_late_in_the_warm_up_gets_code(runner):
    source = """
        def choose(i):
            if i % 1000 == 985:
                return i * 2
            return i

        assert sum(map(choose, range(20_000))) > 0
    """
    run = runner.passes(source, options="sync,threshold=1000")
    run.assert_compiled("choose")
    assert not run.events("deopt", "choose")


def test_isinstance_on_a_builtin_class_holds_for_others_too(runner):
    source = """
        class Pair(tuple):
            pass

        def count(values):
            return [(isinstance(it, tuple), isinstance(it, int)) for it in values]

        for _ in range(50):
            count([1] * 9 + [True])
        print(count([1, True, (), Pair(), "", None]))
    """
    runner.same(runner.write(source)).assert_compiled("count")


def test_a_constructor_whose_keyword_default_is_gone_compiles_without_escape_analysis(runner):
    source = """
        class Box:
            def __init__(self, *rest, size=1): self.size = size
        def other(*rest): return Box(size=3)
        def make(maker):
            try: return maker(1).size
            except TypeError: return 0
        total = 0
        for i in range(3000):
            Box.__init__.__kwdefaults__.clear()
            if i % 3: Box.__init__.__kwdefaults__["size"] = 2
            total += make([Box, other, lambda x: other()][i // 7 % 3])
        print(total)
    """
    run = runner.same(runner.write(source), options="sync,threshold=8,no=escape_analysis")
    run.assert_compiled("make")
    assert run.stats["compile_failures"] == 0


def test_zip_compiles_with_a_dict_after_another_iterator(runner):
    source = """
        def pairs(numbers, table):
            return [a + b for a, b in zip(numbers, table.values())]
        table = dict.fromkeys("abcde", 0.5)
        del table["b"]
        print(sum(sum(pairs((3.5, 1.5, 4.5, i / 2), table)) for i in range(300)))
    """
    runner.same(runner.write(source)).assert_compiled("pairs")


def test_a_virtual_closure_with_a_branch_can_inline_a_loop(runner):
    source = """
        def total(items):
            result = 0
            for item in items:
                result += item * 2
            return result
        def work(items, i):
            def each():
                if i % 2:
                    escaped.append(each)
                return total(items)
            return each()
        def fresh(items, i):
            kept = []
            def each(sink):
                if i % 2:
                    repr(sink)
                return total(items) + i
            return each(kept)
        escaped = []
        print(sum(work([1, 2], i) + fresh([3, 4], i) for i in range(300)))
    """
    runner.same(runner.write(source)).assert_compiled("work", "fresh", "total")


def test_a_small_recursive_function_is_entered_within_its_first_call(runner):
    # Were it never entered, the recursion would end and leave the count at zero.
    source = """
        import jitd
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        assert fib(35) == 9227465 and jitd.stats()["call_entries"] > 0
    """
    runner.passes(source, options="").assert_compiled("fib")


def test_attributes_that_instances_get_at_their_first_load_cost_no_exits(runner):
    source = """
        import functools
        class Lazy:
            __slots__ = "late", "__dict__"
            def __getattr__(self, name):
                self.late = 1
                return 1
            @functools.cached_property
            def cached(self):
                return 2
        def work(it):
            return it.late + it.cached
        for i in range(300):
            it = Lazy()
            assert work(it) == work(it) == work(it) == 3
    """
    run = runner.passes(source)
    run.assert_compiled("work")
    assert not [it for it in run.events("deopt", "work ") if it.endswith("shape")]
