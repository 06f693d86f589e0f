"""Tables and a chart from a run that pytest-benchmark saved as JSON."""

from collections import defaultdict
from pathlib import Path

ONE_THREAD = "featsift on one thread"
Groups = dict[str, dict[str, dict]]  # each workload's entries, by contender


def seconds(entry: dict) -> float:
    info = entry["extra_info"]
    return info.get("seconds", entry["stats"]["min"]) * info["factor"]


def duration(value: float) -> str:
    return (
        f"{value:,.0f} s"
        if value >= 100
        else f"{value:.3g} s"
        if value >= 1
        else f"{value * 1e3:.3g} ms"
    )


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def memory(entry: dict) -> str:
    peak = entry["extra_info"].get("peak")
    return "" if peak is None else f"{peak / 2**20:,.0f} MiB"


def by_workload(run: dict) -> dict[str, dict[str, dict]]:
    groups = defaultdict(dict)
    for entry in run["benchmarks"]:
        groups[entry["group"]][entry["extra_info"]["contender"]] = entry
    return {name: group for name, group in groups.items() if "featsift" in group}


def tagged(groups: Groups, tag: str, headline: bool = False) -> Groups:
    def tags(group: dict) -> list[str]:
        return group["featsift"]["extra_info"]["tags"]

    return {
        n: g for n, g in groups.items() if tag in tags(g) and ("headline" in tags(g)) == headline
    }


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def verdicts(ours: dict, peer: str, ratio: float) -> list[str]:
    targets = (ours["extra_info"][name] for name in ("floor", "aim"))
    return [
        f"{times(target[1])} {'met' if ratio >= target[1] else '**missed**'}"
        if target is not None and target[0] == peer
        else ""
        for target in targets
    ]


def ratios(groups: Groups, targets: bool = False) -> str:
    header = ["workload", "featsift", "peak", "peer", "its time", "its peak", "ratio"]
    header, rows = header + ["floor", "aim"] * targets, []
    for name, group in groups.items():
        ours = group["featsift"]
        start = [name, duration(seconds(ours)), memory(ours)]
        for peer, entry in group.items():
            if peer in ("featsift", ONE_THREAD):
                continue
            ratio = seconds(entry) / seconds(ours)
            taken = duration(seconds(entry)) + "*" * (entry["extra_info"]["factor"] != 1)
            judged = verdicts(ours, peer, ratio) * targets
            rows.append([*start, peer, taken, memory(entry), times(ratio), *judged])
            start = [""] * 3
        if start[0]:
            rows.append(start + [""] * (len(header) - 3))
    return markdown(header, rows)


def threads(groups: Groups, cores: int) -> str:
    """Amdahl's law, fitted to one thread and all."""
    rows = []
    for name, group in groups.items():
        if ONE_THREAD in group and cores > 1:
            gain = seconds(group[ONE_THREAD]) / seconds(group["featsift"])
            serial = min(max((cores / gain - 1) / (cores - 1), 0), 1)
            rows.append(
                [name, times(gain), f"{serial:.0%}", times(1 / (serial + (1 - serial) / 64))]
            )
    return markdown(
        ["workload", f"{cores} threads against 1", "serial share", "bound on 64 cores"], rows
    )


def changes(before: Groups, after: Groups) -> str:
    rows = []
    for name in (name for name in after if name in before):
        old, new = (seconds(groups[name]["featsift"]) for groups in (before, after))
        rows.append([name, duration(old), duration(new), f"{new / old - 1:+.0%}"])
    return markdown(["workload", "before", "now", "change in time"], rows)


def chart(groups: Groups, path: Path) -> None:
    from matplotlib.figure import Figure

    bars = [
        (f"{name}\nagainst {peer}", seconds(entry) / seconds(group["featsift"]))
        for name, group in groups.items()
        for peer, entry in group.items()
        if peer not in ("featsift", ONE_THREAD, "reading X", "np.sort")  # those do less of the job
    ]
    names, values = zip(*bars, strict=True)
    ax = Figure((9, 1 + 0.36 * len(bars)), layout="constrained").subplots()
    colours = ["#2b6cb0" if value >= 1 else "#c05621" for value in values]
    drawn = ax.barh(names, [value - 1 for value in values], left=1, color=colours)
    ax.bar_label(drawn, list(map(times, values)), padding=3, fontsize="small")
    ax.set(xscale="log", xlim=(min(values) / 3, max(values) * 3), ylim=(len(bars) - 0.5, -0.5))
    ax.set_xlabel("the peer's time over featsift's")
    ax.tick_params(axis="y", labelsize="x-small")
    ax.spines[["top", "right"]].set_visible(False)
    ax.figure.savefig(path, dpi=90)
