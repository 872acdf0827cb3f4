"""Drives a page in headless Chromium."""
import contextlib
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--disable-smooth-scrolling",
         "--window-size=1300,1000"]


def on_path(program):
    path = shutil.which(program)
    assert path, f"{program} is not on the PATH"
    return path


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get(path.as_uri())
        assert self.errors() == []

    def errors(self):
        """Exceptions, and whatever the page's policy kept it from loading, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """What each match shows, with its white space made plain."""
        found = self.script("return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)", selector)
        return [" ".join(text.split()) for text in found]

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def click(self, selector, text=""):
        """Clicks the first match that holds the text."""
        index = next(index for index, shown in enumerate(self.texts(selector)) if text in shown)
        element = self.driver.find_elements(By.CSS_SELECTOR, selector)[index]
        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def rows(self, section):
        """A section's table: for each row, its cells by their headings."""
        headings = self.texts(f"#{section} th")
        cells = self.texts(f"#{section} tr:not(.details) > td")
        return [dict(zip(headings, cells[at:at + len(headings)])) for at in range(0, len(cells), len(headings))]


@contextlib.contextmanager
def chromium(data_folder):
    options = webdriver.ChromeOptions()
    options.binary_location = on_path("chromium")
    for flag in [*FLAGS, f"--user-data-dir={data_folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(on_path("chromedriver")), options=options) as driver:
        yield Browser(driver)
