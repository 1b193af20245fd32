"""A service that needs a key, and that goes away for a while."""

from playwright.sync_api import expect

from tests import servers
from tests.page.browser import await_status, download, press, tab
from tests.service.api import ENDLESS, client, submit

KEY = "correct-horse-battery"


def test_the_key_is_asked_for_once_stays_out_of_sight_and_outlasts_a_restart(browser):
    with servers.service(api_key=KEY, concurrency=1, drain_seconds=0) as server, tab(browser, server.url) as page:
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        with client(server, headers={"Authorization": f"Bearer {KEY}"}) as api:
            url = submit(api, ENDLESS)
        page.goto(f"/#{url.removeprefix('/v1')}")
        page.locator("#keyInput").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#keyWrong")).to_be_visible()
        page.locator("#keyInput").fill(KEY)
        page.keyboard.press("Enter")
        expect(page.locator("#roundLabel")).to_contain_text("Round")
        page.reload()
        expect(page.locator("#roundLabel")).to_contain_text("Round")

        server.stop()
        expect(page.locator("#offline")).to_be_visible()
        server.start()
        press(page, "Cancel")
        await_status(page, "cancelled")
        expect(page.locator("#offline")).to_be_hidden()

        press(page, "Download")
        assert download(page, "Samples, csv")[1].startswith(b"trajectory,")
        page.keyboard.press("Escape")
        press(page, "Copy as code")
        expect(page.get_by_label("curl", exact=True)).to_contain_text("Bearer $SEPARATRIX_API_KEY")
        assert KEY not in page.content()
        assert any(each.endswith("/events") for each in urls)
        assert not any(KEY in each for each in urls)

        page.keyboard.press("Escape")
        press(page, "Forget the key")
        expect(page.locator("#keyDialog")).to_be_visible()
        expect(page.locator("#studies li")).to_have_count(0)
