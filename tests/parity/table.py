"""The page docs/compatibility.md."""

import re
from collections import Counter, defaultdict

from tests.jvm.oracle import PROJECT
from tests.parity import features
from tests.parity.compare import DIRECTIONS, STEPS
from tests.parity.known import KNOWN

_COLUMNS = {
    "Outputs": ("build", "load", "outputs"),
    "Score": ("build", "load", "outputs", "score"),
    "Gradient": ("gradient",),
    f"{STEPS} steps": ("training",),
}


class Tally:
    """For each feature and each known difference, how many networks have it, and how they fared."""

    def __init__(self):
        self.networks = self.inferred = 0
        self.having, self.same = Counter(), defaultdict(Counter)
        self.differences = Counter()

    def add(self, case, record, differences):
        self.networks += 1
        self.inferred += record["inferred"]
        self.differences.update({*differences})
        found = features.covered(case)
        self.having.update(found)
        for direction in DIRECTIONS:
            own = [x for x in record["mismatches"] if x.direction == direction]
            ran = not any(x.kind != "differs" and x.stage in _COLUMNS["Outputs"] for x in own)
            for column, stages in _COLUMNS.items():
                if ran and not any(x.stage in stages[-1:] for x in own):
                    self.same[column, direction].update(found)

    def gaps(self):
        """The features that no network has taken through both directions."""
        return [x for x in features.wanted() if not all(self._ran(x, way) for way in DIRECTIONS)]

    def _ran(self, feature, direction):
        return self.having[feature] and any(
            self.same[column, direction][feature] for column in _COLUMNS
        )


def _table(header, rows):
    lines = [header, ["-"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines).replace("| - ", "|-")


def _features(tally):
    sections = defaultdict(list)
    for feature in features.wanted():
        same = (
            " / ".join(str(tally.same[c, way][feature]) for way in DIRECTIONS) for c in _COLUMNS
        )
        sections[feature[0]].append([feature[1], tally.having[feature], *same])
    for title, rows in sections.items():
        yield f"### {title}\n\n{_table(['', 'Networks', *_COLUMNS], rows)}"


def _ops(results):
    counts, notes = defaultdict(Counter), defaultdict(set)
    for result in results:
        counts[result.direction][result.outcome] += 1
        if result.outcome == "known difference":
            notes[result.reason].add(f"`{result.op}`")
    outcomes = ("same", "known difference", "refused", "mismatch")
    rows = [
        [
            title,
            len({x.op for x in results if x.direction == way}),
            *(counts[way][x] for x in outcomes),
        ]
        for way, title in (("written", "Written here"), ("read", "Built by DL4J"))
    ]
    yield "Each op runs in one or more cases, which the last four columns count."
    yield _table(["", "Ops", *map(str.capitalize, outcomes)], rows)
    yield _table(["Ops", "Known difference"], [[", ".join(sorted(x)), k] for k, x in notes.items()])


def page(tally, op_results):
    version = re.search(r"1\.\d\.\d-[\w.]+", (PROJECT / "pom.xml").read_text())[0]
    differences = [[x.case, x.reason, tally.differences[x]] for x in KNOWN]
    parts = [
        "# Compatibility with DL4J",
        f"`make parity` writes this page. It ran {tally.networks:,} random networks through DL4J "
        f"{version} on the CPU, in both directions,\nand fails on a mismatch that no "
        "[known difference](#known-differences) explains.",
        _table(
            ["Direction", "What happens"],
            [
                ["Written here", "samediff saves a zip, and DL4J loads it."],
                [
                    "Built by DL4J",
                    "DL4J's builders make and save the network, and samediff loads it. "
                    f"`setInputType` gave the sizes of {tally.inferred:,}; for the others it gives "
                    "a network on which DL4J throws, so theirs are stated.",
                ],
            ],
        ),
        "Both sides then compute the outputs, the score and the gradient, and the parameters and "
        f"updater state after {STEPS} steps.\nTwo arrays are the same if they differ by at most "
        "1e-9 in float64 or 1e-4 in float32, relative to DL4J's largest value\nif that is above 1. "
        "Where both sides pass 1e19, the network has diverged and is not compared.\n"
        "For float64 networks, Java calls `Nd4j.setDefaultDataTypes(DOUBLE, DOUBLE)`: without it, "
        "DL4J throws\non several losses, masks and vertices.",
        f"No zip holds {', '.join(f'`{name}`' for name in features.NOT_IN_A_ZIP)}.\n"
        "[Files](files.md#the-dl4j-zip) has the other limits.",
        "## Networks",
        "Each cell counts the networks that were the same, as *written here / built by DL4J*. "
        "The rest met a known difference,\noften in another of their layers.",
        *_features(tally),
        "## Known differences",
        "The last column counts the networks in which it showed. A faulty gradient explains only "
        "those of its own layer and of\nthe layers before it.",
        _table(["Case", "Reason", "Networks"], differences),
        "## SameDiff ops",
        *_ops(op_results),
    ]
    return "\n\n".join(parts) + "\n"
