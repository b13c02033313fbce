"""The REST API's port: credentials, TLS, limits, and passing requests to the master."""

import contextlib
import json
import signal
import socket
import subprocess

from lab import wait_for
from lab.api import PASSWORD, TOKEN, USER, Client, start_with_api, write_secret

VERSION = "/ufmRest/app/ufm_version"
BY_TOKEN = ("-H", f"Authorization: Basic {TOKEN}")
BY_PASSWORD = ("-u", f"{USER}:{PASSWORD}")


def curl(url, *options, stdin=None):
    """The status, which is 0 if no reply came, and the body."""
    done = subprocess.run(["curl", "-qs", "--noproxy", "*", "-m", "60", "-w", "\n%{http_code}",
                           *options, url], input=stdin, text=True, capture_output=True)
    body, status = done.stdout.rsplit("\n", 1)
    return int(status), body


def make_certificate(lab):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=ibsmd", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"],
                   cwd=lab.dir, check=True, capture_output=True)


def test_credentials_and_their_reload(fabric):
    lab = fabric("star:2")
    sm, port = start_with_api(lab)
    sm.wait_up()
    base = f"http://127.0.0.1:{port}"
    with open("/proc/net/tcp") as sockets:
        assert f"0100007F:{port:04X} 00000000:0000" in sockets.read()

    status, body = curl(base + VERSION, *BY_PASSWORD)
    assert (status, json.loads(body)) == (200, {"ufm_release_version": sm.ask("status")["version"]})
    assert curl(base + VERSION, "--anyauth", *BY_PASSWORD)[0] == 200
    assert curl(base + "/ufmRestV3/app/ufm_version/", *BY_TOKEN)[0] == 200
    for path in (VERSION, "/ibsmd/v1/status", "/ibsmd/v1/openapi.json", "/", "/metrics"):
        assert curl(base + path)[0] == 401
    assert curl(base + VERSION, "-u", f"{USER}:hunter2")[0] == 401
    assert curl(base + "/nothing", *BY_TOKEN)[0] == 404
    status, reply = curl(base + VERSION, "-i", "-d", "{}", *BY_PASSWORD)
    assert status == 405 and "Allow: GET" in reply
    assert curl(base + VERSION, "-d", "{}", "-H", "Origin: null", *BY_PASSWORD)[0] == 403

    client = Client(port)
    assert client.request("GET", "/ibsmd/v1/status")[0] == 200
    write_secret(lab.dir / "token", "")
    assert "the token alone" in sm.ctl("reload").stderr
    assert client.request("GET", "/ibsmd/v1/status")[0] == 200
    write_secret(lab.dir / "token", "the-next-token-0123")
    assert sm.ctl("reload").returncode == 0
    assert client.request("GET", "/ibsmd/v1/status")[0] == 401
    assert curl(base + "/ibsmd/v1/status", "--oauth2-bearer", "the-next-token-0123")[0] == 200

    said = sm.log() + sm.ctl("config", "show").stdout
    assert "API login refused" in said
    assert not any(secret in said for secret in (TOKEN, "next-token", PASSWORD, "hunter2", "$6$"))


def test_tls_and_a_renewed_certificate(fabric):
    lab = fabric("star:2")
    make_certificate(lab)
    sm, port = start_with_api(lab, "api_certificate_file: cert.pem\napi_key_file: key.pem\n")
    sm.wait_up()
    url, trust = f"https://127.0.0.1:{port}{VERSION}", ("--cacert", str(lab.dir / "cert.pem"))

    assert curl(url, *trust, *BY_PASSWORD)[0] == 200
    assert curl(url.replace("https", "http"), *BY_PASSWORD)[0] == 0
    old_key = (lab.dir / "key.pem").read_text()
    make_certificate(lab)
    assert curl(url, *trust, *BY_PASSWORD)[0] == 0
    assert sm.ctl("reload").returncode == 0
    assert curl(url, *trust, *BY_PASSWORD)[0] == 200
    write_secret(lab.dir / "key.pem", old_key)
    assert "not a certificate and its key" in sm.ctl("reload").stderr
    assert curl(url, *trust, *BY_PASSWORD)[0] == 200


def test_limits(fabric):
    sm, port = start_with_api(fabric("star:2"))
    sm.wait_up()
    url = f"http://127.0.0.1:{port}/ibsmd/v1/status"
    upload = (*BY_TOKEN, "-X", "GET", "--data-binary", "@-")
    largest = "{}".ljust(3 << 20)

    assert curl(url, *upload, stdin=largest)[0] == 200
    assert curl(url, *upload, stdin=largest + " ")[0] == 413
    assert curl(url, *upload, "-H", "Transfer-Encoding: chunked", stdin=largest + " ")[0] < 200
    status, body = curl(url, *upload, stdin='{"a":' * 100000)
    assert status == 400 and "depth" in body

    client = Client(port)
    assert client.request("GET", VERSION)[0] == 200
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
                  for _ in range(200)]
        assert curl(url, *BY_TOKEN)[0] == 200
        assert silent[0].recv(1) == b""
        assert client.request("GET", VERSION)[0] == 200  # on the connection that it had

    wrong = {"Authorization": "Basic wrong"}
    statuses = [client.request("GET", VERSION, headers=wrong)[0] for _ in range(200)]
    assert statuses[:20] == [401] * 20 and 429 in statuses
    wait_for(lambda: client.request("GET", VERSION)[0] == 200, "the bar to be lifted")


def test_a_standby_passes_requests_on(fabric):
    lab = fabric("star:3")
    master, _ = start_with_api(lab, "priority: 9\n")
    master.wait_up()
    standby, port = start_with_api(lab, host=2)
    master.wait_log("is in step")
    client = Client(port)

    assert client.request("GET", "/ibsmd/v1/status")[1]["pid"] == master.process.pid
    assert len(client.request("GET", "/ufmRest/resources/ports?sys_type=Computer")[1]) == 3
    master.stop(signal.SIGKILL)
    wait_for(lambda: client.request("GET", "/ibsmd/v1/status")[1].get("pid") == standby.process.pid,
             "the standby to answer for itself")
