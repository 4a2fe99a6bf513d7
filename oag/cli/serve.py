"""`oag serve`: start the web application."""

import argparse

from oag.cli.options import Commands, add_command, add_lake_flag
from oag.graph.lake.layout import Lake

DEFAULT_PORT = 8765


def register(commands: Commands) -> None:
    parser = add_command(commands, "serve", run, "browse, curate and label the graph in a web browser")
    add_lake_flag(parser)
    text = f"the port, or 0 for any free one (default: {DEFAULT_PORT})"
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N", help=text)
    text = "the address to listen on (default: 127.0.0.1). On any but loopback, visitors need a token"
    parser.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help=text)
    text = "another name by which visitors reach the server, such as a proxy's; may repeat. They need a token"
    parser.add_argument("--allow-host", action="append", default=[], metavar="NAME", help=text)


def run(args: argparse.Namespace) -> None:
    """Serve the lake until the process is stopped."""
    from oag.web.server import serve

    serve(Lake.at(args.lake), args.host, args.port, args.allow_host)
