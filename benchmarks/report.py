"""Results as Markdown tables and a chart."""

import io

from benchmarks.contenders import CONTENDERS
from benchmarks.results import PEERS, PYTORCH, goals, growths, memory_share, ms, share
from benchmarks.workloads import TEN_TIMES, WORKLOADS

START, END = "<!-- results: written by `python -m benchmarks` -->", "<!-- end of results -->"
CHART = "benchmarks.svg"


def page(old, results):
    """The page `old`, with the results between its markers."""
    before, _, rest = old.partition(START)
    sections = [*_summary(results), *_training(results), *_others(results)]
    after = rest.partition(END)[2] or "\n"
    return before + "\n\n".join([START, *sections, END]) + after


def chart(results):
    """An SVG of our share of each peer's training step."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rows = _rows(results, "training")
    peers = {"PyTorch's best": PYTORCH, "Keras on JAX": ["keras"], "DL4J": ["dl4j"]}
    figure = Figure((8, 1.2 + 0.6 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for offset, (title, group) in enumerate(peers.items(), -1):
        found = enumerate(share(row, group) for row in rows.values())
        if bars := {place + 0.28 * offset: ratio.value for place, ratio in found if ratio}:
            drawn = axes.barh([*bars], [*bars.values()], 0.26, label=title, color=f"C{offset + 1}")
            axes.bar_label(drawn, fmt="%.2f", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [*rows])
    axes.set_xlabel("samediff's training step, as a share of the peer's (shorter is faster)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    if axes.containers:
        figure.legend(loc="outside upper center", ncols=len(peers), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "the same ids in each run"}):
        figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None})
    return text.getvalue()


def _table(header, lines):
    def line(cells):
        return f"| {' | '.join('' if cell is None else str(cell) for cell in cells)} |"

    return "\n".join([line(header), "|-|" + "-:|" * (len(header) - 1), *map(line, lines)])


def _title(key):
    """Turn a key such as "lenet 64" or "lstm depth" into words."""
    name, _, detail = key.partition(" ")
    if name not in WORKLOADS:
        return key
    detail = f"batch {detail}" if detail.isdigit() else detail
    return ", ".join(filter(None, [WORKLOADS[name].title, detail]))


def _rows(results, part):
    rows = results.get(part, {})
    return {_title(key): rows[key] for name in WORKLOADS for key in rows if key.split()[0] == name}


def _by_contender(rows, cell, last=None):
    """A column of `cell(entry)` for each contender, then one for each function of a row."""
    present = [who for who in CONTENDERS if any(who in row for row in rows.values())]
    last = last or {}
    lines = [
        [title, *(cell(row[who]) if who in row else None for who in present)]
        + [column(row) for column in last.values()]
        for title, row in rows.items()
    ]
    return _table(["Workload", *(CONTENDERS[who].title for who in present), *last], lines)


def _time(entry):
    return f"{ms(entry):.3g}" if ms(entry) < 100 else f"{ms(entry):,.0f}"


def _over(**peers):
    return {
        f"Over {title.replace('_', ' ')}": lambda row, group=group: share(row, group)
        for title, group in peers.items()
    }


def _summary(results):
    machine, lines = results["machine"], []
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    gpu = f" and one {machine['gpu']}" if machine["gpu"] else ""
    yield (
        f"Measured on {machine['cores']} cores of {machine['cpu']}{gpu}, with "
        f"{machine['kernels'] or 'no'} kernels, under {versions}."
    )
    for title, limit, cases in goals(results):
        worst = max(cases, key=cases.get, default=None)
        missed = "; ".join(_title(key) for key, ratio in cases.items() if ratio.value > limit)
        verdict = f"missed: {missed}" if missed else "met" if cases else "not measured"
        measured = worst and f"{cases[worst]} ({_title(worst)})"
        lines.append([title, f"{limit:.2g}", measured, verdict])
    yield "## Goals"
    yield _table(["Ratio", "At most", "Worst case", "Result"], lines)


def _training(results):
    if not (rows := _rows(results, "training")):
        return
    yield "## A training step"
    yield f"![samediff's training step as a share of each peer's]({CHART})"
    yield "Milliseconds, then samediff's time over that of others."
    last = _over(the_fastest_peer=PEERS, PyTorch=PYTORCH, DL4J=["dl4j"], its_graph=["graph"])
    yield _by_contender(rows, _time, last)
    yield "### Loss on the second pass over two batches"
    yield _by_contender(rows, lambda entry: f"{entry['loss']:.4f}")
    yield "### Peak memory, in MB"
    yield _by_contender(rows, lambda entry: entry["megabytes"], {"Over PyTorch": memory_share})
    yield "### Page faults in a step"
    yield _by_contender(rows, lambda entry: f"{entry['faults']:,.0f}")
    peak, flops = results["peak_gflops"], {x.title: x.flops() for x in WORKLOADS.values()}
    yield f"### Share of the matrix-multiply peak of {peak} GFLOP/s"
    rates = {
        title: {who: flops[title] / ms(entry) / 1e6 for who, entry in row.items()}
        for title, row in rows.items()
    }
    yield _by_contender(rates, lambda gflops: f"{gflops / peak:.0%}")


def _others(results):
    if rows := _rows(results, "prediction"):
        yield "## Prediction"
        yield "Milliseconds for a call, then samediff's time over that of others."
        yield _by_contender(rows, _time, _over(PyTorch=PYTORCH, ONNX_Runtime=["onnxruntime"]))
    if row := results.get("startup", {}).get("lenet"):
        titles = {
            "warm": "samediff, warm cache",
            "cold": "samediff, cold cache",
            "torch": "PyTorch",
        }
        lines = [
            [title, f"{ms(row[who]) / 1000:.2f}", share(row, PYTORCH, who)]
            for who, title in titles.items()
            if who in row
        ]
        yield "## From process start to the first LeNet step"
        yield _table(["Process", "Seconds", "Over PyTorch"], lines)
    if grown := growths(results):
        lines = []
        for (name, size), ratio in grown.items():
            row, more = results["scaling"][name], TEN_TIMES[name][size].flops()
            times = _time(row["base"]), _time(row[size])
            work = f"{more / WORKLOADS[name].flops():.2f}"
            lines.append([_title(f"{name} {size}"), *times, ratio, work])
        yield "## Ten times the size"
        yield _table(["Size", "Step, ms", "Larger step, ms", "Ratio", "Ratio of arithmetic"], lines)
