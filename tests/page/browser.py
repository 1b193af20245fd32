"""Headless Chromium, and the things that a user does on the page, for tests and benchmarks."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.servers import PATIENCE, program

LAPTOP = {"width": 1366, "height": 700}
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    executable = program("chromium")
    expect.set_options(timeout=1000 * PATIENCE)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS) as browser,
    ):
        yield browser


@contextmanager
def tab(browser, url):
    """A page that must run no faulty script, break no rule of its policy, and ask nothing of another site."""
    with browser.new_context(
        base_url=url, viewport=LAPTOP, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        context.set_default_timeout(1000 * PATIENCE)
        page, complaints, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    # Chromium logs each refusal by the service, which tests bring about on purpose.
    assert not [each for each in complaints if not each.startswith("Failed to load resource")], complaints
    assert all(each.removeprefix("blob:").startswith(f"{url}/") for each in requests), requests


def settle(page):
    """Wait until nothing on view is being fetched or painted."""
    expect(page.locator("[aria-busy=true]:visible")).to_have_count(0)
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_form(page):
    page.goto("/")
    expect(page.locator("#shells figure").first).to_be_visible()


def await_status(page, status):
    expect(page.locator("#status")).to_have_text(status)
    settle(page)


def open_study(page, url):
    """Show the study at /v1/studies/ID, once it has succeeded."""
    page.goto(f"/#{url.removeprefix('/v1')}")
    await_status(page, "succeeded")


def study_url(page):
    return f"/v1{page.url.partition('#')[2]}"


def download(page, label):
    """The name and content of a file from the open Download dialog."""
    with page.expect_download() as started:
        page.get_by_role("button", name=label).click()
    return started.value.suggested_filename, started.value.path().read_bytes()
