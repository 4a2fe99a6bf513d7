"""Embedded Spark's Python daemon: its own, except that a worker that was idle for a minute leaves without a trace."""

import os
import socket

from pyspark import daemon

_serve = daemon.worker


def _quietly(connection: socket.socket, authenticated: bool) -> int:
    try:
        return int(_serve(connection, authenticated))
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    daemon.worker = _quietly
    daemon.manager()
