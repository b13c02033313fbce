"""Credentials for a manager's REST API, and a client of it."""

import base64
import http.client
import json
import socket
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional

from .manager import Manager
from .waiting import PATIENCE_S

if TYPE_CHECKING:
    from .simulator import Lab

TOKEN = "0123456789abcdef0123"
USER, PASSWORD = "admin", "open:sesame"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def write_secret(path: Path, text: str) -> Path:
    path.touch(0o600)
    path.write_text(text)
    return path


def start_with_api(lab: "Lab", yaml: str = "", host: int = 0) -> tuple[Manager, int]:
    """Returns the manager, which may not be up yet, and its port. The files are in lab.dir."""
    if not (lab.dir / "token").exists():
        hashed = subprocess.run(["openssl", "passwd", "-6", PASSWORD], check=True, text=True,
                                capture_output=True).stdout
        write_secret(lab.dir / "users", f"{USER}:{hashed}")
        write_secret(lab.dir / "token", TOKEN + "\n")
    port = free_port()
    config = write_secret(lab.dir / f"api-{host}.yaml",
                          "api_token_file: token\napi_users_file: users\n" + yaml)
    return lab.ibsmd("--config", str(config), "--api-listen", str(port), host=host), port


class Client:
    """Keeps its connection, and sends the credentials that each path takes."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)

    def request(self, method: str, path: str, body: Any = None,
                headers: Optional[dict[str, str]] = None) -> tuple[int, Any]:
        """A body that is not a string is sent as JSON. Returns the status and the parsed reply."""
        password = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        credentials = password if path.startswith("/ufmRest/") else TOKEN
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        self.connection.request(method, path, text and text.encode(),
                                {"Authorization": f"Basic {credentials}"} | (headers or {}))
        reply = self.connection.getresponse()
        return reply.status, json.load(reply)
