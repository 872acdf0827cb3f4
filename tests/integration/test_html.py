"""The HTML page, in headless Chromium."""
import json
import re
import shutil

import pytest
from selenium.webdriver import ActionChains, Keys

from browser import chromium
from harness import compile_program, heapmon, profile

HOSTILE_FILE = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def shared_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    assert shared_browser.errors() == []


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return profile([compile_program("page_shop.cpp")], tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def later_shop(tmp_path_factory):
    return profile([compile_program("page_shop.cpp", "-DMORE", name="later")], tmp_path_factory.mktemp("later"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page that a command writes."""
    def write_and_open(*arguments, scheme="light"):
        page = tmp_path / "page.html"
        heapmon(*arguments, "--format", "html", "-o", page)
        browser.open(page, scheme)
        return page

    return write_and_open


def site_row(browser, function):
    (row,) = [row for row in browser.rows("sites") if row["Site"].startswith(function)]
    return row


def walk(browser, *keys):
    """What the flame graph says of its selection after these keys."""
    browser.find("#flame-graph").send_keys(*keys)
    return browser.text("#flame-selection")


def found(browser, text):
    search = browser.find("#flame-search")
    search.clear()
    search.send_keys(text)
    return browser.text("#flame-matches")


def test_the_page_loads_nothing_and_agrees_with_the_report(browser, show, shop):
    page = show("report", shop.profile)
    assert not re.search(r"https?://|<link[^>]*stylesheet|<script[^>]*src", page.read_text())
    assert browser.script("return performance.getEntriesByType('resource').length") == 0
    summary = shop.report()["summary"]
    figures = browser.text(".figures")
    assert f"Peak heap {summary['peak_bytes'] / 2**20:.1f} MiB" in figures
    assert f"Allocations {summary['allocations']:,}" in figures
    assert "Leaked" not in figures
    assert "exited 0" in browser.text("h1")
    assert site_row(browser, "cache_block")["Live"] == "4.0 MiB"
    assert site_row(browser, "scratch_block")["Temporary"] == "5,000"
    assert any("load_orders" in text and "holds 8.0 MiB" in text for text in browser.texts("#findings ul"))


def test_types_threads_and_processes(browser, show, shop):
    show("report", shop.profile)
    assert {"Order C++": "8.0 MiB"}.items() <= {row["Type"]: row["At peak"] for row in browser.rows("types")}.items()
    assert any(row["Created by"].startswith("start_worker") for row in browser.rows("threads"))
    assert [row["Process"] for row in browser.rows("processes")] == [f"page_shop[{shop.pid}]"]


def test_merged_processes_show_the_largest_peak_and_not_a_sum(browser, show, shop, later_shop):
    show("report", shop.profile, later_shop.profile)
    peak = later_shop.report()["summary"]["peak_bytes"]
    assert f"Peak heap {peak / 2**20:.1f} MiB of the largest process" in browser.text(".figures")
    assert browser.text("figcaption").startswith(f"later[{later_shop.pid}]")
    assert len(browser.rows("processes")) == 2
    cached = {row["Site"].split()[-1]: row["Live"] for row in browser.rows("sites") if "cache_block" in row["Site"]}
    assert cached == {"page_shop": "4.0 MiB", "later": "8.0 MiB"}


def test_the_timeline_marks_the_peak_and_follows_the_keys(browser, show, shop):
    show("report", shop.profile)
    peak = f"{shop.report()['summary']['peak_bytes'] / 2**20:.1f} MiB"
    assert browser.find(".peak text").text.startswith(f"peak {peak}")
    assert browser.find("path.resident").get_attribute("d")
    browser.script("document.querySelector('.plot').focus()")
    assert re.search(f"^{peak} live.* load_orders.* 8.0 MiB", browser.text("#tooltip"))
    browser.press(Keys.END)
    assert re.search("cache_block.* 4.0 MiB", browser.text("#tooltip"))
    assert "load_orders" not in browser.text("#tooltip")


def test_the_flame_graph_by_keyboard(browser, show, shop):
    show("report", shop.profile, "--sort", "live")
    browser.click(".choice label", "Bottom up")
    assert re.match(r"cache_block 4.0 MiB \(\d+\.\d%\) in 2 stacks", walk(browser, Keys.DOWN))
    assert walk(browser, Keys.DOWN).startswith("fill_large_cache 3.0 MiB")
    assert walk(browser, Keys.RIGHT).startswith("fill_small_cache 1.0 MiB")
    assert not browser.find("#flame-reset").is_enabled()
    assert walk(browser, Keys.ENTER, Keys.LEFT).startswith("fill_small_cache"), "zooming hides its neighbours"
    assert walk(browser, Keys.BACKSPACE).startswith("cache_block")
    assert walk(browser, Keys.ESCAPE).startswith("All stacks")
    browser.click(".choice label", "Top down")
    assert walk(browser, Keys.DOWN).startswith("main"), "what starts a thread is left out"
    assert walk(browser, *[Keys.DOWN] * 12).startswith("cache_block 3.0 MiB")
    assert walk(browser, Keys.UP).startswith("fill_large_cache")


def test_the_flame_graph_by_pointer(browser, show, shop):
    show("report", shop.profile, "--sort", "peak")
    browser.click(".choice label", "Bottom up")
    canvas = browser.find("canvas")
    second_row = (-canvas.size["width"] // 2 + 20, -canvas.size["height"] // 2 + 30)
    ActionChains(browser.driver, duration=0).move_to_element_with_offset(canvas, *second_row).perform()
    assert re.match(r"load_orders\S* 8.0 MiB", browser.text("#tooltip"))
    ActionChains(browser.driver).click().perform()
    assert browser.text("#flame-selection").startswith("load_orders")
    assert browser.find("#flame-reset").is_enabled()


def test_search_in_each_measure(browser, show, shop):
    show("report", shop.profile)
    browser.press("/", "SCRATCH_b")
    for measure, amount in [("At peak", "0 B"), ("Live", "0 B"), ("Total", "488.3 KiB"), ("Count", "5,000"),
                            ("Temporary", "5,000")]:
        browser.click(".choice label", measure)
        assert browser.text("#flame-matches").startswith(f"Found: {amount} (")
    browser.click(".choice label", "Total")
    assert found(browser, "std::vector").startswith("Found: 0 B")
    browser.click(".check", "Library frames")
    assert browser.text("#flame-matches").startswith("Found: 8.0 MiB")
    browser.click(".check", "Only matches")
    assert browser.text("#flame-selection").startswith("Matching stacks 8.0 MiB")


def test_sites_sort_filter_and_open_by_keyboard(browser, show, shop):
    show("report", shop.profile)
    assert browser.rows("sites")[0]["Site"].startswith("load_orders")
    browser.click("#sites th button", "Count")
    assert browser.rows("sites")[0]["Site"].startswith("scratch_block")
    browser.press(Keys.ENTER)
    assert browser.rows("sites")[-1]["Site"].startswith("scratch_block")
    browser.find("#site-search").send_keys("cache_")
    assert len(browser.rows("sites")) == 1
    browser.find(".opener").send_keys(Keys.ENTER)
    large, small = browser.texts(".stacks > li")
    assert re.search("Total 3.0 MiB.* cache_block.* fill_large_cache.* main", large)
    assert re.search("Total 1.0 MiB.* cache_block.* fill_small_cache.* main", small)
    browser.press(Keys.SPACE)
    assert browser.texts(".stacks") == []


def test_a_finding_opens_its_site(browser, show, shop):
    show("report", shop.profile)
    browser.click("#findings button", "load_orders")
    assert browser.driver.switch_to.active_element.text.startswith("load_orders")
    assert browser.text(".frames .own").startswith("load_orders")


def test_cut_sites_keep_their_stacks(browser, show, shop):
    show("report", shop.profile, "--top", "1")
    assert [row["Site"].split()[0] for row in browser.rows("sites")] == ["load_orders", "(other)"]
    assert found(browser, "cache_block").startswith("Found: 4.0 MiB")


def test_light_and_dark(browser, show, shop):
    def brightness():
        """Of the page, and of the flame graph's first box."""
        page = re.findall(r"\d+", browser.script("return getComputedStyle(document.body).backgroundColor"))[0]
        return [int(page), browser.script(
            "return document.querySelector('canvas').getContext('2d').getImageData(900, 5, 1, 1).data[0]")]

    show("report", shop.profile, scheme="dark")
    assert max(brightness()) < 80
    browser.click("#theme")
    assert min(brightness()) > 180
    show("report", shop.profile, scheme="light")
    assert min(brightness()) > 180


def test_names_stay_text(browser, show, tmp_path):
    program = shutil.copy(compile_program("hostile_names.cpp"), tmp_path / "<i>@DATA@")
    done = profile([program, "</script><u>"], tmp_path, output="hostile")
    page = show("report", done.profile)
    assert page.read_text().count("</script") == 2
    assert browser.text("h1").startswith("<i>@DATA@[")
    assert "</script><u>" in browser.text("#headline")
    assert site_row(browser, "operator<<")["Live"] == "2.9 MiB"
    assert HOSTILE_FILE in site_row(browser, "in_hostile_file")["Site"]
    browser.click(".opener", "in_hostile_file")
    assert "</script><!--<script>@SCRIPT@/" in browser.text(".facts")
    assert found(browser, "</script>").startswith("Found: 1.9 MiB")
    assert found(browser, "operator<<").startswith("Found: 2.9 MiB")
    assert browser.script("return document.querySelectorAll('img, i, u').length") == 0
    assert browser.driver.title.startswith("<i>@DATA@[")


def test_a_profile_with_no_allocations(browser, show, tmp_path):
    done = profile([compile_program("branching_stacks.c"), "1"], tmp_path, collect=0)
    show("report", done.profile)
    assert "Allocations 0" in browser.text(".figures")
    assert browser.texts("#caveats li")
    assert walk(browser, Keys.DOWN, Keys.ENTER).startswith("Nothing")


def test_estimates_and_leaks_are_marked(browser, show, tmp_path):
    program = compile_program("page_shop.cpp")
    show("report", profile([program], tmp_path, sample="64k").profile)
    assert "Peak heap ≈" in browser.text(".figures")
    assert "estimate" in browser.text("h1")
    (tmp_path / "scanned").mkdir()
    show("report", profile([program], tmp_path / "scanned", leaks=1).profile)
    assert "Leaked" in browser.text(".figures")
    assert site_row(browser, "cache_block")["Leaked"] == "4.0 MiB"
    assert re.search("Leak cache_block", browser.text("#findings ul"))


def test_more_than_100000_stacks(browser, show, tmp_path):
    done = profile([compile_program("branching_stacks.c"), "17"], tmp_path, detail=0)
    show("report", done.profile, "--sort", "allocations")
    assert found(browser, "leaf").startswith("Found: 131,072 (")
    browser.click(".choice label", "Bottom up")
    assert re.match(r"leaf 131,072 .* in 131,072 stacks", walk(browser, Keys.DOWN))
    assert re.match(r"(left|right) 1 .* in 1 stack ", walk(browser, *[Keys.DOWN] * 17))
    browser.click(".opener", "leaf")
    assert browser.texts(".details h3")[0].startswith("131,072 stacks")
    assert browser.script("return document.querySelectorAll('*').length") < 2000


def test_stacks_past_the_limit_are_summed(tmp_path):
    done = profile([compile_program("branching_stacks.c"), "18"], tmp_path, detail=0)
    page = heapmon("report", done.profile, "--format", "html").stdout
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert len(data["stacks"]["node"]) < 2**18
    assert sum(data["stacks"]["allocations"]) == data["summary"]["allocations"] >= 2**18
    assert any("(smaller stacks)" in caveat for caveat in data["caveats"])


def test_diff(browser, show, shop, later_shop):
    show("diff", shop.profile, later_shop.profile)
    assert "Live at the end +5.5 MiB" in browser.text(".figures")
    changes = {row["Site"].split()[0]: (row["Live"], row["Site"].split()[2:]) for row in browser.rows("sites")}
    assert changes == {"cache_block": ("+4.0 MiB", []), "new_feature": ("+2.0 MiB", ["new"]),
                       "old_feature": ("−512.0 KiB", ["gone"])}
    assert len(browser.texts("figure")) == 2
    assert browser.texts(".choice :checked + span") == ["Total", "Top down"]
    browser.click(".opener", "cache_block")
    assert "fill_large_cache" in browser.text(".stacks > li"), "the stack that did not change is left out"
    assert "Live 4.0 MiB → 8.0 MiB" in browser.text(".facts")
    browser.click(".choice label", "Bottom up")
    assert walk(browser, Keys.DOWN).startswith("cache_block +4.0 MiB in 1 stack")
    assert walk(browser, Keys.RIGHT, Keys.RIGHT).startswith("old_feature −512.0 KiB")


def test_diff_of_a_profile_with_itself(browser, show, shop):
    show("diff", shop.profile, shop.profile)
    assert browser.rows("sites") == []
    assert browser.text("#flame-selection").startswith("No change")
