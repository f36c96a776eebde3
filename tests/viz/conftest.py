"""Browsers. Each is skipped where it is absent, except Chromium in CI."""

import json
import os
import shutil
import socket
import subprocess
import time

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


@pytest.fixture(scope="module")
def chromium(page):
    """Calls a JavaScript function, given as text, with one argument."""
    # A blank page has no origin, and so may not look into its own frames. Playwright answers for this address itself.
    page.route("http://localhost/", lambda route: route.fulfill(body="", content_type="text/html"))
    page.goto("http://localhost/")
    return page.evaluate


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Likewise. Playwright drives only its own build, so this speaks Marionette, the protocol built into Firefox."""
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("there is no firefox-esr on PATH")
    profile = tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')  # it picks a free one, and writes it down
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    process = subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}, stderr=subprocess.DEVNULL)
    try:
        port, deadline = profile / "MarionetteActivePort", time.monotonic() + 60
        while not (port.exists() and port.read_text()) and time.monotonic() < deadline:
            time.sleep(0.05)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), 60) as link, link.makefile("rb") as replies:

            def receive():
                length = b""
                while (digit := replies.read(1)).isdigit():
                    length += digit
                return json.loads(replies.read(int(length)))

            def send(name, **parameters):
                message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
                link.sendall(b"%d:%s" % (len(message), message))
                *_, error, result = receive()
                assert not error
                return result.get("value")

            receive()  # its greeting
            send("NewSession")
            send("Navigate", url="about:blank")
            yield lambda function, arg: send("ExecuteScript", script=f"return ({function})(arguments[0])", args=[arg])
    finally:
        process.terminate()
        process.wait()
