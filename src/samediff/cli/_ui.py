"""`samediff ui`."""

from typing import Annotated

import typer

from samediff.cli._console import note, say
from samediff.errors import ConfigError


def ui(
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUNS]...",
            help="Files of runs or searches, or folders of them. By default, this folder.",
        ),
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="H", help="Where to listen. By default, 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="By default 9000; 0 picks a free one.")
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Let in only those who have it. Or set SAMEDIFF_TOKEN."),
    ] = None,
    export: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write a run as one HTML file, and exit.")
    ] = None,
    run: Annotated[
        str | None, typer.Option(metavar="NAME", help="The run to export. By default, the latest.")
    ] = None,
) -> None:
    """Watch training in a browser, live or afterwards."""
    from samediff import web
    from samediff.ui import _export, _library, _server

    library = _library.Library(runs or [])
    if export is not None:
        if (host, port, token) != (None, None, None):
            raise ConfigError("--export starts no server. Leave out --host, --port and --token.")
        say(f"Wrote the run {_export.write(library, export, run)!r} to {export}")
        return
    if run is not None:
        raise ConfigError("--run says which run to export. Add --export FILE, or leave it out.")
    host, port = web.LOOPBACK if host is None else host, _server.PORT if port is None else port
    server = _server.server(library, host, port, token)
    if not (server.is_local or server.token):
        note("Warning: whoever can reach this machine can see the runs. To stop that, use --token.")
    say(f"Open {server.link()} in a browser. Ctrl-C stops the server.")
    server.run()
