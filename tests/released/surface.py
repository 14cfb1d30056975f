"""What users can call: names with their signatures, the command's flags, and the routes.

`python -m tests.released.surface` adds what is new to `record.txt`.
"""

import inspect
from pathlib import Path
from types import SimpleNamespace

import typer

import samediff

RECORD = Path(__file__).with_name("record.txt")


def recorded():
    rows = (line.partition("(") for line in RECORD.read_text().splitlines())
    return {name: "".join(signature) for name, *signature in rows}


def current():
    """The signature of each name, or "" for what has none."""
    return dict([*_names(samediff, "samediff"), *_flags(), *_routes()])


def accepts_all_calls_of(new, old):
    """Whether a signature, as `_signature` writes it, takes whatever the older one took."""
    (now, now_named), (was, was_named) = _parts(new), _parts(old)
    plain = [[name.rstrip("=") for name in names] for names in (now, was)]
    given, taken = {*was, *was_named}, {*now, *now_named}
    return (
        bool(new) >= bool(old)
        and plain[0][: len(was)] == plain[1]
        and all(name in taken or f"{name}=" in taken for name in given)
        and all(name.endswith("=") or name.startswith("*") for name in taken - given if old)
    )


def _parts(signature):
    by_place, _, by_name = signature.strip("()").partition(";")
    return by_place.split(), by_name.split()


def _signature(function):
    """`(a b=; c=)`: the arguments that may come by place, then the others. `=` marks a default."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ""
    if any(x.name.startswith("_") for x in parameters):  # Users do not call this constructor.
        return ""
    by_place, by_name = [], []
    for x in parameters:
        stars = {x.VAR_POSITIONAL: "*", x.VAR_KEYWORD: "**"}.get(x.kind)
        text = stars or x.name + "=" * (x.default is not x.empty)
        (by_name if x.kind >= x.KEYWORD_ONLY else by_place).append(text)
    return f"({' '.join(by_place)}{'; ' * bool(by_name)}{' '.join(by_name)})"


def _names(module, path):
    for name in module.__all__:
        value, own = getattr(module, name), f"{path}.{name}"
        yield own, _signature(value)
        if inspect.ismodule(value):
            yield from _names(value, own)
        elif inspect.isclass(value) and not (module is samediff and name in _ALIASES):
            yield from _members(value, own)


_ALIASES = ("ComputationGraph", "DataSet", "MultiLayerNetwork", "SameDiff", "SDVariable")


def _members(cls, path):
    """Those of our own classes. Hooks that a family's base declares are listed only there."""
    from samediff import nn, train

    bases = (nn.Layer, nn.Loss, train.Updater, train.Schedule, train.Listener)
    declared = {x for base in bases if cls is not base and issubclass(cls, base) for x in dir(base)}
    ours = (owner for owner in cls.__mro__ if owner.__module__.startswith("samediff"))
    for name in sorted({name for owner in ours for name in vars(owner)} - declared):
        member = inspect.getattr_static(cls, name)
        is_field = name in getattr(cls, "__dataclass_fields__", ())
        is_added = type(member).__module__.startswith("sklearn")
        if not name.startswith("_") and not is_field and not is_added:
            is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
            yield f"{path}.{name}", _signature(getattr(cls, name)) if is_method else ""


def _flags():
    from samediff.cli import _app

    main = typer.main.get_command(_app)
    for name, command in {"": main, **main.commands}.items():
        start = f"$ samediff {name}".strip()
        yield start, ""
        for parameter in command.params:
            for flag in *parameter.opts, *parameter.secondary_opts:
                yield f"{start} {flag}", ""


def _routes():
    """The server's. Those of the UI are between it and its own page."""
    from samediff.serve._app import application

    for route in application(SimpleNamespace(name="model")).routes:
        for method in getattr(route, "methods", set()) - {"HEAD"}:
            if "oauth2" not in route.path:
                yield f"{method} {route.path}", ""


if __name__ == "__main__":
    old, new = recorded(), current()
    kept = {k: x for k, x in old.items() if k not in new or not accepts_all_calls_of(new[k], x)}
    RECORD.write_text("".join(f"{name}{x}\n" for name, x in sorted((new | kept).items())))
