"""`oodnas serve`: LibreTranslate's API and a web page, for one model or several."""

import os
import socket
from argparse import Namespace
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from pathlib import Path

from oodnas.errors import SettingsError
from oodnas.progress import log

_PACKAGES = ("starlette", "uvicorn", "python_multipart", "py3langid")
_SHORTEST_KEY = 8
_LONGEST_HEAD = 2**18  # bytes; some clients send their text in the query


def main(flags: Namespace) -> None:
    if not all(map(find_spec, _PACKAGES)):
        raise SettingsError("The server needs more packages. In oodnas's folder, run: pip install '.[serve]'")
    import uvicorn

    from oodnas.documents.server.app import create_app
    from oodnas.documents.server.guard import is_loopback
    from oodnas.documents.server.limits import MAX_CONNECTIONS
    from oodnas.documents.server.models import Models, Served
    from oodnas.documents.server.suggestions import Suggestions

    key = flags.api_key or os.environ.get("OODNAS_API_KEY")
    if not is_loopback(flags.host) and len(key or "") < _SHORTEST_KEY:
        raise SettingsError(
            f"--host {flags.host} lets other machines in, so it needs an API key of at least {_SHORTEST_KEY} "
            "characters. Set OODNAS_API_KEY, or add --api-key KEY."
        )
    suggestions = None if flags.suggestions is None else Suggestions(Path(flags.suggestions).expanduser())
    options = (flags.device, flags.src, flags.tgt, flags.beam, flags.glossary)
    # Loading starts OpenMP threads that last as long as their caller. Left idle, they would halve the server's speed.
    with ThreadPool(1) as loader:
        models = Models([loader.apply(Served.load, (name, *options)) for name in flags.models])
    app = create_app(models, key, suggestions)
    with _listening(flags.host, flags.port) as listener:
        host, port = listener.getsockname()[:2]
        log.info("Serving at http://%s:%d/ until Ctrl-C", f"[{host}]" if ":" in host else host, port)
        # There is no access log, since a query can hold the user's text and the key.
        quiet = {"access_log": False, "log_level": "warning"}
        bounds = {"limit_concurrency": MAX_CONNECTIONS, "h11_max_incomplete_event_size": _LONGEST_HEAD}
        uvicorn.Server(uvicorn.Config(app, http="h11", ws="none", **quiet, **bounds)).run([listener])  # type: ignore[arg-type]


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SettingsError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from error
    # Without this, the second half of each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
