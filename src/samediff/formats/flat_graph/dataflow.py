"""From the control flow of TensorFlow 1, which DL4J shares, to `sd.cond` and `sd.while_loop`.

There, a branch is whatever lies between a `switch` and a `merge`, and a loop is a cycle that starts
at `enter` and ends at `exit`. This module knows nothing of files or of the other ops.
"""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, Protocol, runtime_checkable

from samediff.errors import FormatError, UnsupportedError
from samediff.graph import SameDiff
from samediff.graph.model import MAX_NESTING

ROLES = ("enter", "merge", "switch", "loop_cond", "next_iteration", "exit")
MOST_REPEATS = 32
"""Branches may share ops, which are then built in each. This bounds how often, on average."""

_ARITY = {"switch": (2, 2), "merge": (2, 1)}
_Env = ChainMap[str, Any]
_Region = tuple[tuple[str, int | None], ...]
"""What encloses a step: each a condition and the side of its switch, or a frame and None."""


@dataclass(eq=False)
class Step:
    """An op of the source graph. Tensors go by name."""

    name: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    role: str | None = None
    """One of `ROLES`, or None for an ordinary op."""
    build: Callable[..., Sequence[Any]] = lambda *inputs: inputs
    """For an ordinary op, adds it to the graph."""
    after: Sequence[str] = ()
    """Tensors that it waits for without reading them. They tell which branch it is in."""
    frame: str = ""
    """For `enter`, the name of the loop."""
    max_turns: int | None = None


@runtime_checkable
class Blank(Protocol):
    """State whose shape only a turn of its loop will tell, such as an empty tensor array."""

    def is_blank(self) -> bool: ...

    def shaped_as(self, turned: Any) -> Any: ...


@dataclass(eq=False)
class _Loop:
    enters: list[Step] = field(default_factory=list)
    condition: str = ""
    turns: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each name of the state, those of its first and of its next value."""
    exits: dict[Step, str] = field(default_factory=dict)
    switches: dict[str, str] = field(default_factory=dict)
    """The name of the state behind each output of the loop's switches."""


def build(
    sd: SameDiff, steps: Sequence[Step], given: Mapping[str, Any], named: Callable[[str, Any], Any]
) -> None:
    """Add `steps` to `sd`. `named` gets each result outside branches and loops, and returns it."""
    _Builder(sd, _Structure(steps, given), named).run(None, (), ChainMap(dict(given)))


class _Structure:
    """The loops and branches of a graph, and an order of its steps."""

    def __init__(self, steps: Sequence[Step], given: Mapping[str, Any]) -> None:
        self.makers = {name: step for step in steps for name in step.outputs}
        for step in steps:
            self._check(step, given)
        self.loops: dict[Step, _Loop] = {}
        """The loop of each `exit`, `merge` and `switch` that belongs to one."""
        self._find_loops(steps)
        self.regions: dict[Step, _Region] = {}
        self.branches: dict[Step, tuple[str, str, str]] = {}
        """For each other `merge`, its condition and its inputs if that is true and if false."""
        self.stages: dict[Step, int] = {}
        """The most branches and loops that end on a path to each step."""
        waits = {step: [*self.sources(step, ahead=False)] for step in steps}
        try:
            order = [*TopologicalSorter(waits).static_order()]
        except CycleError as error:
            raise FormatError(f"the op {error.args[1][0].name!r} depends on itself") from None
        for step in order:
            self._place(step, waits[step])
        order.sort(key=lambda step: (self.stages[step], not self.ends(step)))
        self.places = {step: place for place, step in enumerate(order)}

    def ends(self, step: Step) -> bool:
        return step.role == "exit" or step in self.branches

    def sources(self, step: Step, *, ahead: bool = True) -> Iterable[Step]:
        """The steps that it needs. Unless `ahead`, those of the last turn do not count."""
        names, loop = [*step.inputs, *step.after], self.loops.get(step)
        if loop and step.role == "exit":
            names += [name for pair in loop.turns.values() for name in pair]
        elif loop and step.role == "merge" and not ahead:
            names = [loop.turns[step.outputs[0]][0]]
        return (self.makers[name] for name in names if name in self.makers)

    def _check(self, step: Step, given: Mapping[str, Any]) -> None:
        inputs, outputs = _ARITY.get(step.role or "", (1, 1))
        if step.role and (len(step.inputs) != inputs or len(step.outputs) < outputs):
            raise FormatError(f"the {step.role} {step.name!r} has too few or too many connections")
        for name in step.inputs:
            if name not in self.makers and name not in given:
                raise FormatError(f"the op {step.name!r} reads {name!r}, which nothing computes")
        for name in step.outputs:
            if self.makers[name] is not step or name in given:
                raise FormatError(f"{name!r} has two sources")

    def _made_by(self, name: str, role: str) -> Step | None:
        return step if (step := self.makers.get(name)) and step.role == role else None

    def _find_loops(self, steps: Sequence[Step]) -> None:
        frames: dict[str, _Loop] = defaultdict(_Loop)
        of_state: dict[str, _Loop] = {}
        for step in (step for step in steps if step.role == "merge"):
            for first, later in (step.inputs, step.inputs[::-1]):
                if (enter := self._made_by(first, "enter")) and self._made_by(
                    later, "next_iteration"
                ):
                    loop = self.loops[step] = of_state[step.outputs[0]] = frames[enter.frame]
                    loop.enters.append(enter)
                    loop.turns[step.outputs[0]] = first, later
        for step in (step for step in steps if step.role == "exit"):
            switch = self._made_by(step.inputs[0], "switch")
            if not switch or switch.inputs[0] not in of_state:
                raise FormatError(f"the exit {step.name!r} belongs to no loop")
            loop = self.loops[step] = of_state[switch.inputs[0]]
            loop.exits[step], loop.condition = switch.inputs
        for step in (step for step in steps if step.role == "switch"):
            if (own := of_state.get(step.inputs[0])) and own.condition == step.inputs[1]:
                self.loops[step] = own
                own.switches |= dict.fromkeys(step.outputs, step.inputs[0])

    def _region_of(self, name: str) -> _Region:
        if (step := self.makers.get(name)) is None:
            return ()
        if step.role == "switch" and step not in self.loops:
            return (*self.regions[step], (step.inputs[1], step.outputs.index(name)))
        return self.regions[step]

    def _place(self, step: Step, sources: Sequence[Step]) -> None:
        names = [name for name in (*step.inputs, *step.after) if self._is_placed(name)]
        region = max(map(self._region_of, names), key=len, default=())
        if step.role == "enter":
            region = (*region, (step.frame, None))
        elif step.role == "exit":
            region = region[:-1]
        elif step.role == "merge" and step not in self.loops:
            if not region or region[-1][1] is None:
                raise UnsupportedError(f"the merge {step.name!r}, which ends no branch")
            condition, side = region[-1]
            inner, other = sorted(step.inputs, key=lambda name: self._region_of(name) != region)
            self.branches[step] = (condition, inner, other) if side else (condition, other, inner)
            region = region[:-1]
        if len(region) > MAX_NESTING:
            raise FormatError(f"its branches and loops nest over {MAX_NESTING} deep")
        self.regions[step] = region
        self.stages[step] = max((self.stages[s] for s in sources), default=0) + self.ends(step)

    def _is_placed(self, name: str) -> bool:
        return name not in self.makers or self.makers[name] in self.regions


class _Builder:
    def __init__(
        self, sd: SameDiff, structure: _Structure, named: Callable[[str, Any], Any]
    ) -> None:
        self._sd, self._graph, self._named = sd, structure, named
        self._allowance = MOST_REPEATS * MAX_NESTING * len(structure.places)

    def run(self, targets: Sequence[str] | None, region: _Region, env: _Env) -> list[Any]:
        """Build the steps of `region` that `targets` need, or else all of them."""
        graph = self._graph
        needed = graph.places if targets is None else self._needed(targets, env)
        steps = sorted(
            (s for s in needed if graph.regions[s] == region), key=graph.places.__getitem__
        )
        together: dict[tuple[str, int], list[Step]] = defaultdict(list)
        for step in (step for step in steps if step in graph.branches):
            together[graph.branches[step][0], graph.stages[step]].append(step)
        for step in steps:
            if step.outputs and step.outputs[0] in env:
                continue
            self._spend(MAX_NESTING)
            results: Iterable[tuple[str, Any]]
            if step in graph.branches:
                merges = together[graph.branches[step][0], graph.stages[step]]
                results = self._branch(merges, region, env)
            elif step.role == "exit":
                results = self._loop(graph.loops[step], region, env)
            elif step.role == "switch":
                env.update(dict.fromkeys(step.outputs, _look_up(step.inputs[0], env)))
                continue
            else:
                values = step.build(*(_look_up(name, env) for name in step.inputs))
                results = zip(step.outputs, values, strict=False)
            for name, value in results:
                env[name] = self._named(name, value) if targets is None else value
        return [_look_up(name, env) for name in targets or ()]

    def _needed(self, targets: Sequence[str], env: _Env) -> set[Step]:
        found: set[Step] = set()
        waiting = [self._graph.makers[name] for name in targets if name not in env]
        while waiting:
            self._spend(1)
            if (step := waiting.pop()) not in found and step.outputs[0] not in env:
                found.add(step)
                waiting += self._graph.sources(step)
        return found

    def _branch(self, merges: list[Step], region: _Region, env: _Env) -> Iterable[tuple[str, Any]]:
        condition = self._graph.branches[merges[0]][0]

        def side(truth: int) -> list[Any]:
            targets = [self._graph.branches[step][2 - truth] for step in merges]
            return self.run(targets, (*region, (condition, truth)), env.new_child())

        results = self._sd.cond(_look_up(condition, env), partial(side, 1), partial(side, 0))
        return zip((step.outputs[0] for step in merges), results, strict=True)

    def _loop(self, loop: _Loop, region: _Region, env: _Env) -> Iterable[tuple[str, Any]]:
        makers, inside = self._graph.makers, (*region, (loop.enters[0].frame, None))
        start = {n: _look_up(makers[pair[0]].inputs[0], env) for n, pair in loop.turns.items()}
        nexts = {name: makers[pair[1]].inputs[0] for name, pair in loop.turns.items()}
        moving = [name for name in start if loop.switches.get(nexts[name]) != name]

        def part(targets: Sequence[str], *state: Any) -> list[Any]:
            known = start | dict(zip(moving, state, strict=True))
            known |= {name: known[source] for name, source in loop.switches.items()}
            return self.run(targets, inside, env.new_child(known))

        turn, state = partial(part, [nexts[name] for name in moving]), [start[n] for n in moving]
        if any(blanks := [isinstance(x, Blank) and x.is_blank() for x in state]):
            triples = zip(state, turn(*state), blanks, strict=True)
            state = [x.shaped_as(turned) if blank else x for x, turned, blank in triples]
        test, bound = partial(part, [loop.condition]), loop.enters[0].max_turns
        last = self._sd.while_loop(test, turn, state, max_turns=bound)
        results = start | dict(zip(moving, last, strict=True))
        return ((step.outputs[0], results[name]) for step, name in loop.exits.items())

    def _spend(self, cost: int) -> None:
        self._allowance -= cost
        if self._allowance < 0:
            raise FormatError(f"its branches and loops repeat its ops over {MOST_REPEATS} times")


def _look_up(name: str, env: _Env) -> Any:
    if name not in env:
        raise FormatError(f"{name!r} is read outside the branch or the loop that computes it")
    return env[name]
