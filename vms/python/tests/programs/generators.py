import sys
import traceback
import types


def hot_count(n):
    try:
        for i in range(n):
            sent = yield i * 1.5
            if sent:
                yield sent
    finally:
        closed.append(n)
    return "end"


def hot_delegate(depth, n):
    result = yield from (hot_delegate(depth - 1, n) if depth else hot_count(n))
    yield from [result]
    return depth


def hot_callers():
    while True:
        yield [(frame.name, frame.lineno) for frame in traceback.extract_stack()]


def relay(inner):
    yield from inner


def hot_never_yields():
    try:
        return
    except OSError:
        yield


closed = []
print([list(hot_never_yields()) for _ in range(40)][-1])
print(sum(hot_count(100)), list(hot_delegate(5, 50))[-8:], closed)
chain = hot_delegate(3, 90)
print([next(chain) for _ in range(60)][-1], chain.send("sent"), chain.gi_yieldfrom.gi_suspended)
try:
    chain.throw(KeyError(1))
except KeyError as error:
    print([(it.name, it.lineno) for it in traceback.extract_tb(error.__traceback__)], closed)
stack = relay(relay(hot_callers()))
print([next(stack) for _ in range(60)][-1], stack.gi_frame.f_lineno)


def hot_handling():
    try:
        raise OSError
    except OSError:
        while True:
            yield sys.exception()


def hot_reentered():
    for i in range(60):
        yield next(again) if i == 55 else i


handling, again = relay(hot_handling()), relay(hot_reentered())
print([(next(handling), sys.exception()) for _ in range(60)][-1])
try:
    list(again)
except ValueError as error:
    print(error)


@types.coroutine
def pause(value):
    return (yield value)


async def hot_fibonacci(n):
    return await pause(n) if n < 2 else await hot_fibonacci(n - 1) + await hot_fibonacci(n - 2)


async def numbers(n):
    for i in range(n):
        yield await hot_fibonacci(i % 4)


async def hot_main():
    total = 0
    async for number in numbers(80):
        total += number
    return total, await hot_fibonacci(9)


main, value = hot_main(), None
try:
    while True:
        value = main.send(value) + 1
except StopIteration as stop:
    print(stop.value)
