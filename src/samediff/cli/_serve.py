"""`samediff serve`."""

import logging
from typing import Annotated

import typer

from samediff.cli._arguments import ModelPath, Weights
from samediff.cli._console import note
from samediff.serve._limits import MAX_BATCH, MAX_BODY, MAX_QUEUE


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(self.format(record))


def serve(
    model: ModelPath,
    host: Annotated[
        str, typer.Option(help="Where to listen. 0.0.0.0 opens it to the network.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="0 picks a free one.")] = 8000,
    token: Annotated[
        str | None, typer.Option(help="A bearer token to require. SAMEDIFF_TOKEN is the default.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A Host header to answer, as a proxy's."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The model's name, if not the file's stem.")
    ] = None,
    max_batch: Annotated[
        int, typer.Option(metavar="N", min=1, max=4096, help="Examples to compute at once.")
    ] = MAX_BATCH,
    max_queue: Annotated[
        int, typer.Option(metavar="N", min=1, help="Requests that may await a reply.")
    ] = MAX_QUEUE,
    max_body: Annotated[
        int, typer.Option(metavar="BYTES", min=1, help="The largest request.")
    ] = MAX_BODY,
    watch: Annotated[bool, typer.Option(help="Load MODEL again when it changes.")] = True,
    output: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="For a graph, a variable to give.")
    ] = None,
    weights: Weights = None,
) -> None:
    """Answer requests to MODEL over HTTP, until Ctrl-C."""
    from samediff.serve import ModelServer

    server = ModelServer(
        model,
        name=name,
        host=host,
        port=port,
        token=token,
        allowed_hosts=allow_host or (),
        max_batch=max_batch,
        max_queue=max_queue,
        max_body=max_body,
        watch=watch,
        outputs=output or (),
        weights=weights,
    )
    log, handler = logging.getLogger("samediff.serve"), _Remarks()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        server.run()
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
