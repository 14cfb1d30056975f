"""`samediff convert`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from samediff.cli._arguments import ModelPath, Weights, check_out
from samediff.errors import ConfigError


def convert(
    model: ModelPath,
    out: Annotated[
        str,
        typer.Argument(
            metavar="OUT", help="Where to save: .samediff, .onnx, or .zip or .fb for DL4J."
        ),
    ],
    inputs: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Compare on these inputs: an .npy, or an .npz with their names."
        ),
    ] = None,
    weights: Weights = None,
    verify_jvm: Annotated[
        bool, typer.Option("--verify-jvm", help="Also run the file in DL4J. It needs Java.")
    ] = False,
    classpath: Annotated[
        str | None,
        typer.Option(metavar="JARS", help="DL4J for --verify-jvm. By default, Maven gets it."),
    ] = None,
) -> None:
    """Save MODEL in another format, if the saved file gives the same outputs."""
    from samediff import formats
    from samediff.cli._conversion import Conversion
    from samediff.cli._jvm import Jvm
    from samediff.formats import content

    if formats.check_suffix(out) not in (content.ZIP, content.FLAT_GRAPH) and verify_jvm:
        raise ConfigError(f"--verify-jvm runs a .zip or a .fb, but OUT is {out}. Leave it out.")
    if classpath is not None and not verify_jvm:
        raise ConfigError("--classpath is for --verify-jvm. Add that, or leave it out.")
    check_out(out, *filter(None, (model, inputs, weights)))
    with tempfile.TemporaryDirectory(prefix="samediff-") as name:
        conversion = Conversion(model, weights, inputs, Path(name))
        conversion.save(out, Jvm(Path(name), classpath) if verify_jvm else None)
