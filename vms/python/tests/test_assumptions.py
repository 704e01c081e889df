"""Changes that CPython's watchers do not report, and penalties against what keeps changing."""

import textwrap

import pytest

# Each case defines `probe` and `change`. `work` must see the change, also within its loop.
CHANGING = """
import ctypes, gc, sys, types
api, box = ctypes.pythonapi, ctypes.py_object

class Meta(type):
    def mro(cls):
        return type.mro(cls)

class One:
    def value(self):
        return 1

class Two(metaclass=Meta):
    def value(self):
        return 2

class Child(One):
    pass

class Grandchild(Child):
    def inherited(self):
        return super().value()

child, grandchild = Child(), Grandchild()

def wear_out(cls):
    "Uses up its version tags."
    for i in range(1100):
        cls.counter = i
        cls.counter

{case}

def work(actions):
    seen = []
    for action in actions:
        seen.append(probe())
        action()
    return seen

for _ in range(10):
    work([int] * 30)
print(work([int, change, int]), work([int] * 200)[::50])
"""

REBASE = "def change(): Child.__bases__ = (Two,)\n"
CASES = {
    "bases_with_own_mro": REBASE + "def probe(): return child.value()",
    "bases_of_a_base": REBASE + "def probe(): return grandchild.value(), grandchild.inherited()",
    "bases_and_isinstance": REBASE + "def probe(): return isinstance(Child(), One)",
    "bases_of_a_worn_class": REBASE + "wear_out(Child)\ndef probe(): return grandchild.value()",
    "metaclass_gains_mro": """
        class Late(type): pass
        class Other(One):
            def value(self): return 3
        class Subject(One, metaclass=Late): pass
        subject = Subject()
        def probe(): return subject.value()
        def change():
            Late.mro = lambda cls: type.mro(cls)
            Subject.__bases__ = (Other,)
    """,
    "compiled_while_bases_change": """
        class Failing(type):
            def mro(cls):
                if is_changing:
                    work([int] * 300)
                    raise TypeError
                return type.mro(cls)
        class Other:
            def value(self): return 3
        is_changing = False
        class Last(Child, metaclass=Failing): pass
        def probe(): return child.value()
        def change():
            global is_changing
            is_changing = True
            try:
                Child.__bases__ = (Other,)
            except TypeError:
                One.value = lambda self: 4
    """,
    "cached_while_bases_change": """
        class Failing(type):
            def mro(cls):
                if is_changing:
                    work([int] * 300)
                    raise TypeError
                return type.mro(cls)
        class Other: pass
        is_changing = False
        class Last(Child, metaclass=Failing): pass
        def probe(): return isinstance(child, (Other,)), is_changing
        def change():
            global is_changing
            is_changing = True
            try:
                Child.__bases__ = (Other,)
            except TypeError:
                pass
    """,
    "method_of_a_worn_class": """
        wear_out(One)
        def probe(): return grandchild.value(), grandchild.inherited()
        def change(): One.value = lambda self: 5
    """,
    "override_in_a_worn_class": """
        wear_out(One)
        def probe(): return grandchild.value(), grandchild.inherited(), Grandchild.value(child)
        def change(): Child.value = lambda self: 5
    """,
    "property_in_a_worn_class": """
        wear_out(One)
        def probe():
            child.x = 1
            return child.x
        def change(): One.x = property(lambda self: 6, lambda self, value: None)
    """,
    "slot_of_a_worn_class": """
        wear_out(One)
        def probe(): return 1 if child else 0
        def change(): One.__bool__ = lambda self: False
    """,
    "worn_metaclass": """
        wear_out(Meta)
        Two.size = 1
        def probe(): return Two.size
        def change(): Meta.size = property(lambda cls: 7)
    """,
    "class_with_own_mro": """
        two = Two()
        def probe(): return two.value()
        def change(): Two.value = lambda self: 8
    """,
    "builtin_class": """
        def curse(method):
            gc.get_referents(str.__dict__)[0]["extra"] = method
            api.PyType_Modified(box(str))
        first = lambda self: 1
        curse(first)
        def probe(): return "".extra()
        def change(): curse(lambda self: 9)
    """,
    "closure": """
        def make(number): return lambda: number
        inner = types.FunctionType(make(0).__code__, globals(), closure=make(1).__closure__)
        def probe(): return inner()
        def change(): api.PyFunction_SetClosure(box(inner), box(make(10).__closure__))
    """,
    **{
        f"vectorcall_of_{kind}": f"""
            def plain(): return 1
            def make(): return lambda: 1
            inner = {function}
            signature = ctypes.PYFUNCTYPE(box, *[ctypes.c_void_p] * 4)
            vectorcall = signature(lambda *_: 11)
            def probe(): return inner()
            def change(): api.PyFunction_SetVectorcall(box(inner), vectorcall)
        """
        for kind, function in [
            ("a_function", "plain"),
            ("a_closure", "[make(), make()][0]"),
            ("a_copy", "types.FunctionType(plain.__code__, globals())"),
        ]
    },
    "keyword_defaults": """
        def inner(*, number=1): return number
        def probe(): return inner()
        def change(): inner.__kwdefaults__["number"] = 12
    """,
    "globals_of_an_instance": """
        child.number = 1
        probe = eval("lambda: number", child.__dict__)
        def change(): child.number = 13
    """,
    "variable_after_resizes": """
        number = 0
        def probe():
            global number
            number += 1
            return number
        def change():
            for i in range(1000):
                globals()[f"name{i}"] = i
                del globals()[f"name{i}"]
    """,
    "key_that_is_no_plain_string": """
        class Name(str): pass
        def probe(): return abs(-1)
        def change(): globals()[Name("abs")] = lambda _: 14
    """,
}


@pytest.mark.parametrize("name", CASES)
def test_compiled_code_sees_a_change(runner, name):
    program = runner.write(CHANGING.format(case=textwrap.dedent(CASES[name])))
    run = runner.same(program)
    assert (run.status, run.err) == (0, "")
    before, _, after = eval(run.out.replace("] [", "], ["))[0]
    assert before != after
    run.assert_compiled("work")


@pytest.mark.parametrize("calls", ["", ",no=inline"])
def test_a_running_function_keeps_its_cells_when_ctypes_comes_late(runner, calls):
    source = """
        import functools, types

        def make(number):
            return lambda action: (action(), number)[1]

        inner = types.FunctionType(make(0).__code__, {}, closure=make(1.5).__closure__)

        def work(action):
            return [inner(action) for _ in range(30)]

        def patch():
            box = ctypes.py_object
            ctypes.pythonapi.PyFunction_SetClosure(box(inner), box(make(2.5).__closure__))
            kept.extend(make(None) for _ in range(100))

        kept, nothing = [], functools.partial(int)
        print([work(nothing) for _ in range(30)][-1])
        import ctypes
        print([work(nothing) for _ in range(30)][-1], work(functools.partial(patch)))
    """
    run = runner.same(runner.write(source), options="sync,threshold=20,verify" + calls)
    assert "[1.5, 2.5, " in run.out
    run.assert_compiled("work")


ACCOUNT = """
    import jitd

    class Account:
        fee = 1

        def __init__(self, balance):
            self.balance = balance

        def net(self):
            return self.balance - self.fee

    def work(n):
        total = 0
        for i in range(n):
            total += Account(i).net()
        return total
"""


def last_unit(run, name):
    return [text for text in run.units if f'function f0 "{name} ' in text][-1]


def test_patching_one_attribute_leaves_the_rest_of_a_class_specialized(runner):
    source = """
    for fee in range(30):
        Account.fee = fee
        for _ in range(50):
            assert work(10) == 45 - 10 * fee
    """
    run = runner.passes(ACCOUNT + source)
    unit = last_unit(run, "work")
    assert '"Account.__init__ ' in unit and '"Account.net ' in unit
    assert len(run.events("invalidate", "work ")) < 10


def test_a_patched_attribute_becomes_a_constant_again(runner):
    source = """
    causes = []
    jitd.add_hook(lambda event: causes.append(event.cause or ""))

    def run_until(is_done, patch):
        while not is_done():
            Account.fee += patch
            assert work(10_000) == 49_995_000 - 10_000 * Account.fee

    run_until(lambda: any("faded" in it for it in causes), patch=1)
    run_until(lambda: "jitd_try_attribute" not in last_unit(), patch=0)
    """
    # A lookup at run time shows in a unit as a call of the attribute cache.
    reading = """
    import pathlib

    def last_unit():
        paths = sorted(pathlib.Path("units").iterdir(), key=lambda it: it.stat().st_mtime_ns)
        return [text for text in map(pathlib.Path.read_text, paths) if 'f0 "work ' in text][-1]
    """
    run = runner.passes(ACCOUNT + reading + source, options="")
    run.assert_compiled("work")
    assert any("jitd_try_attribute" in text for text in run.units if 'f0 "work ' in text)


RESIDENT = """
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * 4096
"""


def test_temporary_globals_take_no_memory_and_stop_invalidating(runner):
    source = """
    count = 0

    def work():
        global count
        count += 1

    def churn(first, last):
        names = globals()
        for i in range(first, last):
            name = f"v{i}"
            names[name] = 1
            names[name] = 2
            del names[name]
            work()

    churn(0, 100_000)
    before = resident()
    churn(100_000, 700_000)
    assert resident() - before < 2 << 20 and count == 700_000
    """
    run = runner.passes(RESIDENT + source)
    run.assert_compiled("work", "churn")
    assert len(run.events("invalidate", "churn ")) < 10


def test_variables_that_keep_moving_or_vanishing_keep_their_values(runner):
    source = """
        def work(n):
            global total, abs
            for i in range(n):
                globals()[f"v{i}"] = i
                abs = lambda _: 2
                total += abs(i)
                if i % 7:
                    del abs
                total += abs(-i) + globals().pop(f"v{i}") + globals()["total"] % 3

        total = 0
        for _ in range(100):
            work(100)
        print(total)
    """
    runner.same(runner.write(source)).assert_compiled("work")


def test_a_module_stores_its_globals_without_exits(runner):
    source = """
        items = [0.5, "text", None]
        for i in range(3000):
            item = items[i % 3]
    """
    run = runner.passes(source)
    run.assert_compiled("<module>")
    assert not [it for it in run.events("deopt", "<module>") if "override" in it]


def test_names_of_code_that_is_gone_are_forgotten(runner):
    source = """
        import operator

        names = {}
        exec("def work(): return len(())", names)
        assert not any(map(operator.call, [names["work"]] * 100))
        for round in range(40):
            fresh = {f"v{round}_{i}": 1 for i in range(50)}
            names.update(fresh)
            exec(f"for _ in range(30): {'; '.join(fresh)}", names)
            for name in fresh:
                del names[name]
        assert names["work"]() == 0
    """
    run = runner.passes(source)
    run.assert_compiled("work")
    assert any("collected" in it for it in run.events("invalidate", "work "))


def test_compiled_code_does_not_keep_a_long_string(runner):
    source = """
    text = "x" * (64 << 20)

    def work():
        return len(text)

    assert sum(map(lambda _: work(), range(100))) == 100 << 26
    before = resident()
    del text
    assert before - resident() > 60 << 20
    """
    runner.passes(RESIDENT + source).assert_compiled("work")


@pytest.mark.parametrize("threshold", [1, 3])
def test_a_loop_that_waits_for_a_collection_ends(runner, threshold):
    source = f"""
        import gc, weakref

        class Node:
            def __init__(self, next):
                self.next = next

        def wait(reference, rounds):
            for _ in range(rounds):
                Node(Node(Node(Node(Node(None)))))
                if reference() is None:
                    return True
            return False

        kept = Node(None)
        for thresholds in [gc.get_threshold(), [{threshold}]]:
            gc.set_threshold(*thresholds)
            for _ in range(50):
                wait(weakref.ref(kept), 5), wait(lambda: None, 5)
        for _ in range(5):
            gc.collect()
            cycle = Node(None)
            cycle.next, reference = cycle, weakref.ref(cycle)
            del cycle
            print(wait(reference, 100_000))
    """
    run = runner.same(runner.write(source))
    assert run.out == "True\n" * 5
    run.assert_compiled("wait")


def test_code_that_keeps_getting_new_globals_is_compiled_without_them(runner):
    source = """
        code = compile("s = 0\\nfor i in range(300): s += i * k", "rule", "exec")
        for k in range(300):
            exec(code, names := {"k": k})
            assert names["s"] == 44_850 * k
    """
    run = runner.passes(source, options="sync,threshold=1000")
    assert 0 < len(run.events("compile", "<module> rule")) < 8
    assert len(run.events("invalidate")) < len(run.events("compile", "<module> rule"))
    run.assert_compiled("<module>")
