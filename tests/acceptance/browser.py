"""Headless Chromium, which can reach only the loopback address, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --no-proxy-server"
).split() + ["--no-sandbox"] * (os.geteuid() == 0)


def chromium_path():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    return chromium


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    flags = [*FLAGS, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=flags)


@contextmanager
def visitor(browser, url, width=1280):
    """Yield a page with cookies of its own. Fail if a script fails or is blocked, or if another site is asked."""
    problems = []
    with browser.new_context(base_url=url, viewport={"width": width, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console", lambda line: line.type != "error" or "Failed to load" in line.text or problems.append(line.text)
        )
        page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
        page.on("response", lambda response: response.status < 500 or problems.append(response.url))
        yield page
    assert problems == []


def press(page, key):
    """Press a key that leads to another page, and wait for that page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, name, role="link", within="main"):
    with page.expect_navigation():
        page.locator(within).get_by_role(role, name=name, exact=isinstance(name, str)).first.click()
