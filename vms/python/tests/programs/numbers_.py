import math
import warnings

warnings.simplefilter("ignore", DeprecationWarning)

EDGES = [0, 1, -1, 2, -7, 255, 257, True, False]
EDGES += [s * (2**b + d) for b in (30, 31, 53, 60, 62, 63) for d in (-1, 0) for s in (1, -1)]
FLOATS = [0.0, -0.0, 1.5, -2.25, 1e308, 5e-324, math.inf, math.nan, 2.0**53, 2.0**62]
OPERATORS = ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<", "<=", "==", "!="]
EXPRESSIONS = [f"a {op} b" for op in OPERATORS] + ["a << (b % 70)", "a >> (b % 70 - 1)", "a ** 2"]
EXPRESSIONS += ["-a", "~a", "abs(a)", "min(a, b)", "max(a, b)", "int(a)", "float(a)", "not a"]
EXPRESSIONS += ["a // 8", "a % 8", "a // -3", "a % 7", "a ** 0.5", "math.sqrt(a)", "math.floor(a)"]


def hot_outcome(function, a, b):
    try:
        return repr(function(a, b))
    except (ArithmeticError, TypeError, ValueError) as error:
        return repr(error)


for expression in EXPRESSIONS:
    for warm, values in ((3, EDGES), (2.5, FLOATS + EDGES[:5] + [2**53 + 1])):
        function = eval(f"lambda a, b: {expression}")
        for _ in range(30):
            hot_outcome(function, warm, warm)
        print(expression, hash(tuple(hot_outcome(function, a, b) for a in values for b in values)))


def hot_overflow():
    total, product = 2**62 - 50, 1
    for i in range(1, 100):
        total += 1
        product *= i
    return total, product


def hot_identity(n):
    big = n + 1000
    alias = big
    pair = [big, alias]
    nan = n * math.nan
    return pair[0] is pair[1], n + 1 is n + 1, nan in [nan], big is n + 1000


class Counter:
    def __init__(self):
        self.count, self.level = 1000, 0.5


def hot_shared_box(counter, kept):
    before = counter.count
    counter.count += 1
    counter.level += 1.0
    if counter.count % 7 == 0:
        kept.append(counter.level)
    return before


print(hot_overflow(), {hot_identity(n) for n in range(60)})
counter, kept = Counter(), []
print([hot_shared_box(counter, kept) for _ in range(60)], kept)
