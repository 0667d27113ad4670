"""Starts and stops viser, which serves the page and keeps each browser up to date."""

import contextlib
import errno
import io
import socket
from typing import Any

from ecs_physics.validation.checks import BadValueError

Server = Any
"""A `viser.ViserServer`. viser is an extra, so it is imported late and its types are not used."""


def start_server(host: str, port: int) -> Server:
    try:
        import viser
    except ImportError as error:
        raise ImportError('the viewer needs viser: install the "view" extra, or `pip install viser`') from error

    class Private(viser.ViserServer):  # type: ignore[misc]
        def request_share_url(self, verbose: bool = True) -> None:
            """Any page that connects could ask viser for a public tunnel."""

    _check_address(host, port)
    with contextlib.redirect_stdout(io.StringIO()):  # its banner
        return Private(host=host, port=port, verbose=False)


def _check_address(host: str, port: int) -> None:
    """viser takes every failure for a busy port, and hangs when it has run out of ports to try."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        for attempt in range(port, min(port + 100, 65536)):
            try:
                socket.create_server((address[0], attempt), family=family).close()
                return
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        cause = "it is in use, as are those after it"
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
    raise BadValueError(f"cannot listen on {host!r} at port {port}: {cause}")


def address_of(server: Server) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(server.get_host(), server.get_host())
    return f"http://{f'[{host}]' if ':' in host else host}:{server.get_port()}"


def stop_server(server: Server) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        server.stop()
