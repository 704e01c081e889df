import contextlib
import traceback


def lines(error):
    return [(frame.name, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]


def divide(a, b):
    result = a + 0.5
    return result / b


def middle(a, b):
    return divide(a, b) + 1


def hot_rarely_raises():
    total = 0
    for i in range(60):
        total += middle(i, 55 - i)


try:
    hot_rarely_raises()
except ZeroDivisionError as error:
    print(lines(error), error.__traceback__.tb_next.tb_next.tb_next.tb_frame.f_locals)


def hot_often_raises(i, log):
    try:
        try:
            with contextlib.suppress(KeyError):
                {}[i] if i % 5 == 0 else middle(1, i % 3)
                if i % 7 == 0:
                    raise ValueError(i) from None
        except ZeroDivisionError:
            if i % 2:
                raise
            return "handled"
        finally:
            log.append(i)
    except Exception as error:
        return lines(error), repr(error.__context__)


log = []
print([hot_often_raises(i, log) for i in range(120)][80:], len(log))


def hot_groups(i):
    seen = []
    try:
        raise ExceptionGroup("all", [KeyError(i), OSError()])
    except* KeyError as group:
        seen.append(group.exceptions)
    except* OSError:
        seen.append(i)
    return seen


def hot_match(value):
    import os.path
    from math import pi

    match value:
        case [x, *rest] if x:
            return x, rest
        case {"key": int(x), **rest}:
            return x, rest
        case complex(real=0.0) | None:
            return os.path.sep
        case _:
            return t"{value!r:>4} {pi}".values


def variadic(a, /, b=2, *rest, c, **more):
    return a, b, rest, c, more


def hot_calls(i):
    unbound = None
    if i % 2:
        del unbound
    try:
        return variadic(i, *(1, 2), c=3, **{"d": unbound}), divide(b=2, a=i)
    except NameError as error:
        return str(error)


print([hot_groups(i) for i in range(40)][-1], [hot_calls(i) for i in range(80)][-2:])
print([hot_match(v) for v in [[1, 2], {"key": 1, 2: 3}, 1j, None, 5] * 20][-5:])


def hot_recursion(n):
    return hot_recursion(n + 1)


def hot_depth(n):
    return n and 1 + hot_depth(n - 1)


for _ in range(3):
    try:
        hot_recursion(0)
    except RecursionError as error:
        print(len(lines(error)))
__import__("sys").setrecursionlimit(300_000)
print(hot_depth(200_000))
