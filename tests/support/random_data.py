"""Random profiles and queries that meet often: few names, few labels, and times that crowd around a few instants."""

import random
from itertools import pairwise

from support.client import CPU, T0
from support.model import MS, Selection
from support.pprof import Line, Location, Profile

DAY = 86_400_000
MIDNIGHT = T0 - T0 % DAY
DAYS_AGO = (0, 0, 0, 0, 0, 1, 1, 2, 3, 9, 60, 61, 400)
FIRST, LAST = MIDNIGHT - 401 * DAY, MIDNIGHT + DAY

TENANTS = ("north", "north", "south")
FUNCTIONS = ("main", "a", "ab", "b", "run", "other", "total", "zé", "<T>::x y")
SPANS = ("00000000000000a1", "00000000000000a2", "ff00000000000001")
TRACES = ("0" * 31 + "1", "cd" * 16)
LABELS = {
    "service_name": ("cart", "checkout", "search"),
    "pod": ("p1", "p2", "p10"),
    "k8s.zone": ("eu", "üs"),
    "route": ("/", "/pay"),
}
# __name__, the period type, and the lists of sample types that a profile may have.
KINDS = (
    ("process_cpu", "cpu:nanoseconds", (("cpu:nanoseconds",), ("samples:count", "cpu:nanoseconds"))),
    ("memory", "space:bytes", (("alloc_space:bytes", "inuse_space:bytes"), ("inuse_space:bytes",))),
)
METRICS = (
    CPU,
    CPU,
    "process_cpu:samples:count:cpu:nanoseconds",
    "memory:alloc_space:bytes:space:bytes",
    "memory:inuse_space:bytes:space:bytes",
)


class RandomData(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.known_stacks = [()]
        self.known_times = [MIDNIGHT * MS]
        self.serial = 0

    def chance(self, probability) -> bool:
        return self.random() < probability

    def some(self, items, most) -> tuple:
        return tuple(self.sample(list(items), self.randint(0, most)))

    def location(self) -> Location:
        def line():
            return Line(self.choice(FUNCTIONS), self.choice(("", "x.c", "y.c")), self.randint(0, 3))

        return Location(tuple(line() for _ in range(self.choice((1, 1, 1, 1, 2, 3)))))

    def stack(self) -> tuple:
        stack = self.choice(self.known_stacks)
        if not stack or self.chance(0.3):
            more = 40 if self.chance(0.01) else self.randint(1, 3)
            stack = (*stack[: self.randint(0, len(stack))], *(self.location() for _ in range(more)))
            self.known_stacks.append(stack)
        return stack

    def time(self) -> int:
        """In nanoseconds."""
        if self.chance(0.3):
            return self.choice(self.known_times) + self.choice((0, 0, 1, -1, MS))
        day = self.choice(DAYS_AGO)
        offset = self.choice((0, self.randrange(-60, 60) * 1000 * MS, self.randrange(DAY * MS)))
        self.known_times.append((MIDNIGHT - day * DAY) * MS + offset)
        return self.known_times[-1]

    def quiet_time(self) -> int:
        """In milliseconds, an hour from any profile so far: a limit of retention that can move with the clock."""
        times = sorted(time // MS for time in self.known_times if time // MS <= MIDNIGHT)
        gaps = [(early + late) // 2 for early, late in pairwise(times) if late - early > DAY // 12]
        return self.choice(gaps or [FIRST])

    def sample_labels(self) -> dict:
        choices = {"route": LABELS["route"], "span_id": SPANS, "trace_id": TRACES}
        return {name: self.choice(values) for name, values in choices.items() if self.chance(0.4)}

    def profile(self) -> tuple[dict, Profile]:
        """A request's labels and its profile, which differs from every earlier one."""
        name, period_type, type_lists = self.choice(KINDS)
        labels = {"__name__": name, "service_name": self.choice(LABELS["service_name"])}
        labels |= {label: self.choice(LABELS[label]) for label in ("pod", "k8s.zone") if self.chance(0.5)}
        profile = Profile(*self.choice(type_lists), period_type=period_type, time_ns=self.time())
        self.serial += 1
        profile.duration_ns = self.serial
        scale, labelled = self.choice((1, 1, 1, 10_000_000, 2**37 + 1)), self.chance(0.4)
        for _ in range(self.choice((1, 2, 5, 12, 40))):
            values = [self.choice((0, 1, 1, 2, 3, self.randrange(1000))) * scale for _ in profile.types]
            profile.add(self.stack(), *values, labels=self.sample_labels() if labelled else None)
        return labels, profile

    def matcher(self) -> tuple[str, str, str]:
        name = self.choice(list(LABELS))
        one, another = self.sample(LABELS[name], 2)
        if self.chance(0.6):
            return name, self.choice(("=", "=", "!=")), self.choice((one, one, one, ""))
        return name, self.choice(("=~", "!~")), self.choice((f"{one}|{another}", f"({one}|)", f"{one[0]}.*", ".+"))

    def time_range(self) -> tuple[int, int]:
        """In milliseconds, and often ending right at a profile."""
        if self.chance(0.35):
            return FIRST, LAST
        return tuple(sorted(self.choice(self.known_times) // MS + self.choice((0, 0, 1, -1, DAY)) for _ in range(2)))

    def series_selection(self, **more) -> Selection:
        tenants = tuple(sorted(set(TENANTS))) if self.chance(0.15) else (self.choice(TENANTS),)
        matchers = tuple(self.matcher() for _ in range(self.choice((0, 0, 1, 1, 2))))
        return Selection(tenants, matchers, *self.time_range(), **more)

    def selection(self, ids=True, call_site=True) -> Selection:
        more = {"metric": self.choice(METRICS)}
        if ids and self.chance(0.25):
            more |= self.choice(({"spans": self.some(SPANS, 2)}, {"traces": self.some(TRACES, 2)}))
        if call_site and self.chance(0.2):
            names = [line.name for location in self.choice(self.known_stacks) for line in location.lines]
            more["call_site"] = tuple(names[: self.randint(1, 3)])
        return self.series_selection(**more)

    def step(self) -> int:
        """In milliseconds."""
        return self.choice((1, 1001, 15_000, 3_600_000, DAY, 30 * DAY))

    def group_by(self) -> tuple:
        return self.some((*LABELS, "__type__"), 2)
