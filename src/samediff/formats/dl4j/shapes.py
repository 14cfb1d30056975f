"""How windows, edges and other geometry are spelled in DL4J's JSON, in both directions."""

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.settings import Codec, Json, field


def per_axis(ours: str, theirs: str, axes: int, filler: int = 1) -> Codec:
    """A size for each axis. A layer on sequences has a second, idle one, set to `filler`."""
    absent = [1] * axes if ours == "dilation" else ...
    if axes > 1:
        return field(ours, theirs, absent=absent)
    return field(ours, theirs, lambda sizes: sizes[0], lambda size: [size, filler], absent=absent)


def window(axes: int, *, causal: bool = False) -> tuple[Codec, ...]:
    """The kernel, stride, dilation and padding. Only `causal` layers pad in that mode."""
    cells = per_axis("padding", "padding", axes, 0)
    modes = {"Same": "same"} | ({"Causal": "causal"} if causal else {})

    def read(java: Json) -> Json:
        mode = java.get("convolutionMode") or "Truncate"
        # DL4J's 1-D pools take the mode Causal, and compute what they do for Truncate.
        if mode in ("Truncate", "Strict") or (mode == "Causal" and axes == 1 and not causal):
            return cells.read(java) | {"strict": mode == "Strict"}
        if mode not in modes:
            raise UnsupportedError(f"convolutionMode={mode}")
        return {"padding": modes[mode]}

    def write(fields: Json) -> Json:
        if not isinstance(padding := fields["padding"], str):
            mode = "Strict" if fields["strict"] else "Truncate"
            return {"convolutionMode": mode} | cells.write(fields)
        if padding not in modes.values():
            raise UnsupportedError(f'padding="{padding}", which DL4J applies only in Conv1D')
        return {"convolutionMode": padding.title(), "padding": [0] * max(axes, 2)}

    return (
        per_axis("kernel", "kernelSize", axes),
        per_axis("stride", "stride", axes),
        per_axis("dilation", "dilation", axes),
        Codec(read, write),
    )


def edges(name: str) -> Codec:
    """The cells before and after each axis, which DL4J lists in one row."""
    return field(
        name,
        name,
        lambda row: tuple(zip(row[::2], row[1::2], strict=True)),
        lambda margins: [cells for pair in margins for cells in pair],
    )


def _read_power(java: Json) -> Json:
    if java["poolingType"] != "PNORM":
        return {}
    if (power := java.get("pnorm", 0)) < 1:
        raise UnsupportedError(f"PNORM with pnorm={power}")
    return {"p": power}


POWER = Codec(_read_power, lambda fields: {"pnorm": fields["p"]} if fields["p"] else {})
