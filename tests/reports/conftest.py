"""A headless Chromium, for local pages only."""

import json
import shutil
from pathlib import Path

import pytest

_FLAWS = """
const root = document.documentElement;
return {
    broken: [...document.images].filter(image => !image.naturalWidth).length,
    sideways: root.scrollWidth - root.clientWidth,
    active: document.querySelectorAll("script, iframe, object, link, a, form, [onerror]").length,
};
"""


@pytest.fixture(scope="session")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    # The sandbox cannot start as root, in a container. The last flag keeps Chromium itself offline.
    flags = "headless", "no-sandbox", "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


@pytest.fixture
def visit(browser):
    """A function that checks a page, wide and narrow, and returns its text."""

    def visit(path):
        address = Path(path).resolve().as_uri()
        browser.get("about:blank")
        browser.get_log("performance")
        for width in (1280, 390):
            metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            browser.get(address)
            assert browser.execute_script("return innerWidth") == width
            assert browser.execute_script(_FLAWS) == {"broken": 0, "sideways": 0, "active": 0}
        events = (json.loads(line["message"])["message"] for line in browser.get_log("performance"))
        asked = {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        }
        assert {url for url in asked if not url.startswith("data:image/jpeg")} == {address}
        assert browser.get_log("browser") == []  # where a breach of the page's policy would show
        return browser.execute_script("return document.body.innerText")

    return visit
