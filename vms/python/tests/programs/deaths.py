"""Containers that die in compiled code release their items in the interpreter's order."""

order = []


class Mortal:
    def __init__(self, number):
        self.number = number

    def __hash__(self):
        return self.number

    def __del__(self):
        order.append(self.number)


def make(kind, size, is_mortal):
    item = Mortal if is_mortal else str
    if kind == 0:
        made = {str(i): item(i) for i in range(size)}
        made.pop("1", None)
    elif kind == 1:
        made = {item(i): [item(-i)] for i in range(size)}
    elif kind == 2:
        made = {item(i) for i in range(size)} | {1000}
        made.discard(1000)
    else:
        made = (frozenset, tuple, list)[kind - 3](item(i) for i in range(size))
    return made


def hot_drop(containers):
    while containers:
        container = containers.pop()
        container = None
        order.append(container)


for round_ in range(40):
    is_mortal = round_ % 10 == 9
    hot_drop([make(kind, size, is_mortal) for kind in range(6) for size in (0, 3, 50)])
    print(order)
    order.clear()


def hot_abandon(stops):
    "The last items are in their lists, and also in the tuple that `zip` keeps."
    for first, second in zip([Mortal(1), Mortal(2)], [Mortal(3), Mortal(4)]):  # noqa: B905
        first = second = None  # noqa: F841
        if stops:
            break


for round_ in range(90):
    hot_abandon(round_ % 20 == 19)
    print(order)
    order.clear()
