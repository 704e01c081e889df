class Base:
    scale = 2

    def __init__(self, x, y=1):
        self.x = x
        self.y = y

    def size(self):
        return self.x * self.scale

    @property
    def both(self):
        return self.x + self.y

    @both.setter
    def both(self, value):
        self.x = self.y = value

    @classmethod
    def make(cls, x):
        return cls(x, y=cls.scale)

    @staticmethod
    def twice(x):
        return 2 * x


class Derived(Base):
    def __init__(self, x, y=1):
        self.z = 0
        super().__init__(x, y)

    def size(self):
        return super().size() + 1


class Slotted:
    __slots__ = ("x", "y")

    def __init__(self, x):
        self.x = x

    def size(self):
        return self.x


def hot_sizes(shapes):
    return [shape.size() for shape in shapes]


def hot_temporaries(n):
    point = Base(0)
    for i in range(n):
        other = Derived.make(i)
        other.both = Base.twice(other.both)
        point = Base(point.x + other.x, other.y)
    return vars(point), vars(other)


def hot_escape(n, kept):
    first = Base(n)
    second = Base(first, first)
    if n % 25 == 24:
        kept.append(second)
        first.y = second
    return second.x is second.y


shapes = [Base(1), Derived(2), Slotted(3)] * 10
changes = [
    "Base.scale = 5",
    "shapes[0].scale = 7",
    "shapes[1].size = lambda: -1",
    "del shapes[1].size",
    "Base.size = lambda self: self.y",
    "Base.size.__code__ = (lambda self: -self.x).__code__",
    "shapes[0].__class__ = Derived",
    "shapes[0].__dict__ = {'x': 9, 'y': 8}",
    "vars(shapes[1])['x'] = 6",
    "Base.__init__.__defaults__ = (4,)",
    "Base.x = property(lambda self: 3, lambda self, value: None)",
    "del Base.x",
    "vars(Base)['twice'].__init__(lambda x: 3 * x)",
    "vars(Base)['make'].__init__(lambda cls, x: cls(x, 5))",
    "Base.both.__init__(Base.both.fget, lambda self, value: None)",
]
for change in changes:
    for _ in range(3):
        hot_sizes(shapes)
    exec(change)
    print(hot_sizes(shapes)[:3], hot_temporaries(30))

kept = []
print(all(hot_escape(n, kept) for n in range(80)), [it.x.y is it for it in kept])


def hot_missing(thing):
    try:
        return thing.y
    except AttributeError as error:
        return str(error)


full = Slotted(1)
full.y = 2
print([hot_missing(it) for it in [full] * 30 + [Slotted(1)]][-2:])


class Meta(type):
    pass


class OtherMeta(type):
    def __call__(cls):
        return Made


class Plain:
    def __repr__(self):
        return "plain"


class Getter:
    def __get__(self, instance, owner):
        return "got"


class Made(metaclass=Meta):
    entry = Plain()


def hot_classes_of_classes():
    made = Made()
    return made is Made, made.entry


for change in "", "vars(Made)['entry'].__class__ = Getter", "Made.__class__ = OtherMeta":
    exec(change)
    print([hot_classes_of_classes() for _ in range(40)][0])
