"""Turns timings into the tables and the chart of docs/performance.md."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from workloads import OPERATIONS, Workload

TITLES = dict(zip(OPERATIONS, ("Score", "Viterbi", "Posterior", "E-step", "EM iteration"), strict=True))
PEERS = {"GHMM": "G", "hmmlearn scaling": "h", "hmmlearn log": "l", "hmmlearn-rs scaling": "r", "libhmm": "L"}


@dataclass
class Timing:
    nanoseconds: float
    """Per observation."""
    answer: float
    right: bool = True


Cell = dict[str, Timing]
Results = dict[Workload, dict[str, Cell]]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def best_peer(cell: Cell) -> str:
    return min((name for name in PEERS if name in cell and cell[name].right), key=lambda name: cell[name].nanoseconds)


def ratio(cell: Cell, slower: str, faster: str) -> float:
    return cell[slower].nanoseconds / cell[faster].nanoseconds


def gain_row(work: Workload, cells: dict[str, Cell]) -> list[str]:
    row = [work.name]
    for operation in OPERATIONS:
        cell = cells[operation]
        peer = best_peer(cell)
        gain = ratio(cell, peer, "markova")
        own = number(cell["markova"].nanoseconds)
        if work.against == "peer":
            row.append(f"{own} / {number(cell[peer].nanoseconds)} {PEERS[peer]} = {gain:.1f}×")
        else:
            row.append(f"{own} = {ratio(cell, 'markova', 'limit'):.2f} limits ({gain:.0f}× {PEERS[peer]})")
    return row


def times(cell: Cell, names: Iterable[str]) -> list[str]:
    return [
        "" if name not in cell else number(cell[name].nanoseconds) if cell[name].right else "wrong" for name in names
    ]


def having(results: Results, operation: str, contestant: str) -> list[tuple[str, dict[str, Cell]]]:
    return [(work.name, cells) for work, cells in results.items() if contestant in cells.get(operation, {})]


def speedup(cell: Cell) -> str:
    return f"{ratio(cell, 'markova', 'markova two-threads'):.2f}×"


def gain(cell: Cell, own: str, other: str) -> str:
    return f"{number(cell[own].nanoseconds)} / {number(cell[other].nanoseconds)} = {ratio(cell, other, own):.2f}×"


def tables(results: Results) -> dict[str, str]:
    titles, inference = list(TITLES.values()), OPERATIONS[:3]

    def gains(against: str) -> str:
        chosen = [(work, cells) for work, cells in results.items() if work.against == against]
        return table(["Work", *titles], (gain_row(*item) for item in chosen))

    ladder = ["markova scalar", "markova lazy", "markova vectors", "markova", "markova chunks-eager"]
    scalar = ["markova scaled", "hmmlearn scaling", "markova logspace", "hmmlearn log", "rust-bio"]
    large = [(work.name, cells) for work, cells in results.items() if work.states >= 256 and work.chain != "sticky"]
    return {
        "peers": gains("peer"),
        "limit": gains("limit"),
        "sparse": table(
            ["Work", *titles],
            ([name, *(times(cells[op], ["markova"])[0] for op in OPERATIONS)] for name, cells in large),
        ),
        "threads": table(
            ["Work", *titles],
            (
                [name, *(speedup(cells[op]) for op in OPERATIONS)]
                for name, cells in having(results, "score", "markova two-threads")
            ),
        ),
        "ladder": table(
            [
                "Work",
                "Scalar, rescaled every step",
                "+ lazy rescaling",
                "+ vectors",
                "+ chunks",
                "Chunks, rescaled every step",
            ],
            ([name, *times(cells["score"], ladder)] for name, cells in having(results, "score", "markova vectors")),
        ),
        "avx512": table(
            ["Work", *titles[:3]],
            (
                [name, *(gain(cells[op], "markova double", "markova avx2") for op in inference)]
                for name, cells in having(results, "score", "markova avx2")
            ),
        ),
        "portable": table(
            ["Work", *titles[:3]],
            (
                [name, *(times(cells[op], ["markova portable"])[0] for op in inference)]
                for name, cells in having(results, "score", "markova portable")
            ),
        ),
        "single": table(
            ["Work", titles[0], titles[2]],
            (
                [name, *(gain(cells[op], "markova single", "markova double") for op in ("score", "posterior"))]
                for name, cells in having(results, "score", "markova single")
            ),
        ),
        "scalar": table(
            ["Work", "`scaled`", "hmmlearn, scaling", "`logspace`", "hmmlearn, log", "rust-bio"],
            (
                [f"{name}: {TITLES[op]}", *times(cells[f"scalar {op}"], scalar)]
                for name, cells in having(results, "scalar score", "rust-bio")
                for op in inference
            ),
        ),
        "push": table(
            ["Work", "One push", "One step of GHMM's forward pass"],
            ([name, *times(cells["push"], ["markova", "GHMM"])] for name, cells in having(results, "push", "GHMM")),
        ),
    }


def chart(results: Results, path: Path) -> None:
    chosen = {work.states: cells for work, cells in results.items() if re.fullmatch(r"\d+ states, quick", work.name)}
    # Okabe and Ito's colours, which readers with any colour vision can tell apart.
    lines = {
        "hmmlearn scaling": ("hmmlearn", "#E69F00", "s"),
        "GHMM": ("GHMM", "#CC79A7", "^"),
        "markova portable": ("markova, portable", "#56B4E9", "."),
        "markova": ("markova", "#0072B2", "o"),
    }
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = figure.subplots(1, 4, sharey=True)
    for panel, operation in zip(panels, ("score", "viterbi", "posterior", "em"), strict=True):
        for name, (label, colour, marker) in lines.items():
            cells = {states: cells[operation] for states, cells in chosen.items()}
            points = {
                states: cell[name].nanoseconds for states, cell in cells.items() if name in cell and cell[name].right
            }
            panel.loglog(list(points), list(points.values()), label=label, color=colour, marker=marker)
        panel.set(title=TITLES[operation], xlabel="States")
        panel.set_xticks(list(chosen), labels=map(str, chosen))
        panel.minorticks_off()
        panel.grid(color="#e6e6e6")
    panels[0].set_ylabel("Nanoseconds per symbol")
    panels[0].legend(frameon=False, fontsize="small")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "markova"}):
        figure.savefig(path, metadata={"Date": None})


def publish(results: Results, docs: Path) -> None:
    page = docs / "performance.md"
    text = page.read_text(encoding="utf-8")
    for name, content in tables(results).items():
        before, opening, rest = text.partition(f"<!-- {name} -->")
        text = f"{before}{opening}\n{content}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text, encoding="utf-8")
    chart(results, docs / "images/peers.svg")
