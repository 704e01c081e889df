import builtins
import math

limit = 1


def helper():
    return 1


def hot_reads(change):
    total = 0
    for i in range(60):
        total += helper() + limit + len("ab") + math.tau
        if i == 50:
            exec(change, globals())
    return total


for change in [
    "limit = 2",
    "limit = 2.5",
    "helper = lambda: 7",
    "len = lambda text: 9",
    "del len",
    "builtins.len, real = (lambda text: 4), builtins.len",
    "builtins.len = real",
    "math.tau = 1",
    "globals().update({f'name{i}': i for i in range(200)}); limit = 3",
]:
    print(hot_reads(change))


def hot_closures(n):
    count = 0

    def bump(step=1):
        nonlocal count
        count += step
        return count

    adders = [lambda: i + count for i in range(3)]
    return bump() + bump(n) + adders[0](), sum(count for _ in adders)


print([hot_closures(n) for n in range(40)][-1])

code = compile("for i in range(50): total += step", "shared", "exec")
for namespace in {"total": 0, "step": 1}, {"total": 0.5, "step": 2}:
    exec(code, namespace)
    local = {"total": 1000}
    exec(code, namespace, local)
    print(namespace["total"], local)

total = 0
for i in range(2000):
    previous = total
    total += i
print(total, previous, builtins.len("ab"))


def hot_bump():
    global total
    for _ in range(40):
        total += 1


class Bumper:
    def __del__(self):
        hot_bump()


# The finalizer runs after the dict has grown, and before it has any new key.
bumper = None
bumper = Bumper()
hot_bump()
hot_bump()
globals().update({"bumper": None} | {f"more{i}": i for i in range(2000)})
print(total)
