"""Chromium, driven over its DevTools pipe with a real pointer and real keys."""

import base64
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .simulator import die_with_parent
from .waiting import PATIENCE_S, wait_for

PROGRAM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
FLAGS = ["--headless", "--disable-gpu", "--no-first-run", "--disable-sync", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
KEY_CODES = {"Enter": 13, "Tab": 9, "Escape": 27}


class Browser:
    """One tab. `errors` has what its scripts threw, and what its policy refused."""

    def __init__(self, profile: Path) -> None:
        unconfined = ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 <&- >&2', "sh", str(PROGRAM), *FLAGS, *unconfined,
             f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL, bufsize=0, preexec_fn=die_with_parent)
        self.errors: list[Any] = []
        self._unread, self._number = b"", 0
        self._session: dict[str, str] = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        self._session = {}
        self.call("Browser.close")
        self.process.communicate(timeout=PATIENCE_S)

    def _receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self._unread:
            ready = select.select([self.process.stdout], [], [], PATIENCE_S)[0]
            if not (more := ready and self.process.stdout.read(1 << 20)):
                raise ChildProcessError("Chromium does not answer")
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **params: Any) -> Any:
        assert self.process.stdin
        self._number += 1
        request = {"id": self._number, "method": method, "params": params, **self._session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._number:
            if (message.get("method") == "Runtime.exceptionThrown"
                    or message.get("params", {}).get("entry", {}).get("source") == "security"):
                self.errors.append(message["params"])
        if "error" in message:
            raise ChildProcessError(f"{method}: {message['error']}")
        return message["result"]

    def value(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        if "exceptionDetails" in reply:
            raise ChildProcessError(reply["result"].get("description"))
        return reply["result"].get("value")

    def settle(self) -> None:
        self.value("new Promise((r) => requestAnimationFrame(() => requestAnimationFrame(r)))")

    def open(self, url: str, width: int = 1400, height: int = 900) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=url)
        self.wait_text("totals", "cables")
        self.settle()

    def text(self, part: str) -> str:
        return str(self.value(f"document.getElementById('{part}')?.innerText ?? ''"))

    def wait_text(self, part: str, text: str) -> None:
        wait_for(lambda: text in self.text(part), f"{text!r} in #{part}")

    def click(self, x: float, y: float, times: int = 1) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for count in range(1, times + 1):
            for kind in ("mousePressed", "mouseReleased"):
                self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left",
                          clickCount=count)
            self.settle()

    def click_on(self, selector: str) -> None:
        self.click(*self.value(f"""{{ const it = document.querySelector({json.dumps(selector)});
            it.scrollIntoView({{ block: "nearest" }});
            const box = it.getClientRects()[0];
            [box.x + box.width / 2, box.y + box.height / 2] }}"""))

    def press(self, *keys: str) -> None:
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                          text="\r" if key == "Enter" else key if len(key) == 1 else "")
        self.settle()

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def pdf(self, landscape: bool) -> bytes:
        return base64.b64decode(self.call("Page.printToPDF", landscape=landscape)["data"])
