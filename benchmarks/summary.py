"""What a run ends with: tables with targets for the terminal, the docs' page, and the chart."""

from typing import NamedTuple

from inputs import RESULTS
from report import print_table, table

from rrfd import _core

INSTRUCTION_SETS = {"avx512": "AVX-512", "avx2": "AVX2", "baseline": "baseline kernels"}
IN_USE = INSTRUCTION_SETS[_core.INSTRUCTION_SET]
# The heading of each file's races, in the page's order.
SECTIONS = {
    "bench_calls": "Calls",
    "bench_estimators": "Calls",
    "bench_describe": "Describing",
    "bench_distances": "Distances",
    "bench_strokes": "Maps from strokes",
    "bench_defects": "Defects",
    "bench_threads": "Threads and Dask",
    "bench_kernels": "Kernels",
}
RACE_HEADER = ["case", "rrfd", "peer", "peer's time", "times as fast", "peak MB"]
KERNEL_HEADER = ["kernel", "time", "limit", "share of the limit"]


class Race(NamedTuple):
    section: str
    case: str
    peer: str
    ours: float  # seconds an item
    theirs: float
    target: float | None  # the least that the ratio should be
    megabytes: float | None
    headline: str | None

    @property
    def ratio(self):
        return self.theirs / self.ours

    def row(self):
        ours, theirs = duration(self.ours), duration(self.theirs)
        if self.section == "Kernels":
            return self.case.removeprefix("kernel: "), ours, theirs, f"{100 * self.ratio:.0f} %"
        megabytes = "" if self.megabytes is None else f"{self.megabytes:.0f}"
        return self.case, ours, self.peer, theirs, rounded(self.ratio), megabytes

    def verdict(self):
        if self.target is None:
            return ""
        cost = f", or {rounded(1 / self.target)}× the time" * (self.target < 1)
        return rounded(self.target) + cost + " (missed)" * (self.ratio < self.target)


class Bound(NamedTuple):
    case: str
    value: float
    unit: str
    most: float | None

    def row(self):
        return self.case, f"{rounded(self.value)} {self.unit}"

    def verdict(self):
        if self.most is None:
            return ""
        return f"at most {self.most:,g} {self.unit}" + " (missed)" * (self.value > self.most)


def rounded(value):
    return f"{float(f'{value:.3g}'):,g}"


def duration(value):
    for unit, name in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if value >= unit:
            return f"{rounded(value / unit)} {name}"
    return f"{rounded(value * 1e9)} ns"


def sections(races, bounds):
    """The heading, the header and the results of each section that was run."""
    for heading in dict.fromkeys(SECTIONS.values()):
        if results := [race for race in races if race.section == heading]:
            yield heading, KERNEL_HEADER if heading == "Kernels" else RACE_HEADER, results
    if bounds:
        yield "Scale", ["case", "measured"], bounds


def draw_chart(races, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.42 * len(races) + 1.1), layout="constrained")
    axes = figure.subplots()
    ratios = [race.ratio for race in races]
    bars = axes.barh([f"{race.headline}\nvs {race.peer}" for race in races], ratios, log=True)
    labels = [f"{ratio:,.0f}×" if ratio > 10 else f"{ratio:.1f}×" for ratio in ratios]
    axes.bar_label(bars, labels, padding=3)
    axes.set(xlim=(min(1, min(ratios) / 2), 3 * max(ratios)), xlabel="times as fast as the peer")
    axes.set_title(f"One core, with {IN_USE} unless a bar says otherwise", fontsize=10)
    axes.tick_params(axis="y", labelsize=8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def summarise(races, bounds):
    page = ["# Speed", "", f"Cases use {IN_USE} unless they say otherwise."]
    for heading, header, results in sections(races, bounds):
        print_table(heading, [*header, "target"], ((*r.row(), r.verdict()) for r in results))
        page += ["", f"## {heading}", "", *table(header, (r.row() for r in results))]
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "speed.md").write_text("\n".join(page) + "\n", encoding="utf-8")
    print(f"\nThe tables for the docs are in {RESULTS / 'speed.md'}")
    if headlines := [race for race in races if race.headline]:
        draw_chart(headlines, RESULTS / "speed.png")
        print(f"The chart is {RESULTS / 'speed.png'}")
