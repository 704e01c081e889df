"""Methods of `str`, f-strings and slices, with operands that turn unusual in compiled code."""


class Loud(str):
    def lower(self):
        return "overridden"

    def __format__(self, spec):
        return Loud("formatted")

    def __getitem__(self, key):
        return key


class Index:
    def __index__(self):
        print("asked for an index")
        return 1

    def __repr__(self):
        return "index"


def hot_methods(text, other):
    found = text.startswith((other, "q")), text.find(other, 1), text.split(other, 1)
    return found, text.strip().lower(), text.strip() is text, other.join([text, text])


def hot_formats(first, second):
    return f"{first}", f"{first}={second}!", f"{second}" is f"{second}"


def hot_slices(sequence, start, stop):
    return sequence[start:stop], sequence[1:], sequence[:-1], sequence[start:] is sequence


def attempt(work, *args):
    try:
        return work(*args)
    except (AttributeError, TypeError, ValueError) as error:
        return repr(error)


TEXTS = [" Order, ship ", "x", "", "naïve, \U0001f600", Loud("A,b"), b"a,b", None]
NUMBERS = [0, 7, -7, 1 << 31, -(1 << 61), 1 << 80, True, 0.5]
BOUNDS = [0, 1, -1, 3, -99, 99, None, 1 << 40, -(1 << 70), True, Index(), 0.5]

for i in range(50):
    hot_methods("a, b", ","), hot_formats("a", i), hot_slices("abc", i % 3, 2)
for text in TEXTS:
    print([attempt(hot_methods, text, other) for other in [",", *TEXTS, Index()]])
    print([attempt(hot_formats, text, other) for other in NUMBERS])
for sequence in ["abcd", "\U0001f600é", "", (1, 2, 3), (), [1, 2, 3], Loud("abc"), b"abc", 1]:
    for start in BOUNDS:
        print([attempt(hot_slices, sequence, start, stop) for stop in BOUNDS])
