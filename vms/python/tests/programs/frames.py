import sys


def peek(depth):
    frame = sys._getframe(depth)
    return frame.f_code.co_name, frame.f_lineno, frame.f_locals["pair"], sorted(frame.f_locals)


def poke(name, value):
    sys._getframe(1).f_locals[name] = value


def inlined(i, action):
    half = i / 2
    pair = (half, i + 1000)
    seen = action() if i == 50 else None
    return seen or pair[0] + half


def hot_seen(action):
    return [inlined(i, action) for i in range(52)][-2:]


def hot_changed(step):
    total = 0
    for i in range(60):
        if i % 25 == 24:
            poke("total", 0.5)
            poke("step", step * 2)
        total += step
    return total, locals()


print(hot_seen(lambda: peek(2)))
print(hot_seen(lambda: sys._getframe(1).f_locals.update({"half": 9})))
print([hot_changed(1) for _ in range(4)])

events = []


def tracer(frame, event, argument):
    events.append((frame.f_code.co_name, event, frame.f_lineno))
    return tracer


def start_tracing():
    sys._getframe(1).f_trace = sys._getframe(2).f_trace = tracer
    sys.settrace(tracer)


class Trigger:
    def __del__(self):
        start_tracing()


def hot_traced_by_finalizer(things):
    while things:
        things.pop()
        left = len(things)
    return left


def hot_monitored():
    for i in range(53):
        if i == 50:
            sys.monitoring.set_local_events(2, inlined.__code__, sys.monitoring.events.LINE)
        inlined(i + 51, None)


for run in (
    lambda: hot_seen(start_tracing),
    lambda: hot_traced_by_finalizer([0, Trigger()] + [0] * 50),
    lambda: hot_seen(lambda: sys.setprofile(tracer)),
):
    run()
    sys.settrace(None)
    sys.setprofile(None)
    print(events)
    events.clear()

sys.monitoring.use_tool_id(2, "test")
sys.monitoring.register_callback(2, sys.monitoring.events.LINE, lambda _, n: events.append(n))
hot_monitored()
print(events)


def hot_disabled(action):
    for i in range(30):
        if i == 25:
            action()


def disable(code, place):
    if code is hot_disabled.__code__:
        events.append(place)
    return sys.monitoring.DISABLE


# Whether a disabled event comes back depends on which tools the code has had, and when it ran.
events.clear()
hot_disabled(int)
sys.settrace(tracer)
hot_disabled(int)
sys.settrace(None)
for event, action in ("PY_START", int), ("PY_START", int), ("LINE", start_tracing):
    wanted = getattr(sys.monitoring.events, event)
    sys.monitoring.register_callback(2, wanted, disable)
    sys.monitoring.set_events(2, wanted)
    events.clear()
    hot_disabled(action)
    sys.settrace(None)
    sys.monitoring.set_events(2, 0)
    print(event, events)


def stepped():
    return 1


def step(frame, event, argument):
    frame.f_trace_opcodes = True
    return tracer(frame, event, argument) and step


# A function is stepped through while it is at each stage of warming up.
for calls in range(12):
    events.clear()
    sys.settrace(step)
    stepped()
    sys.settrace(None)
    print(len(events), [stepped() for _ in range(calls)])
