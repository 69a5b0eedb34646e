import pytest

from tests.browsers import chromium


# Playwright keeps an event loop running in this thread, which must be gone before other modules' tests start theirs.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, server):
    """Opens a response, with its headers. A console error, a dialog or any further request fails the test."""
    faults, contexts = [], []

    def open_page(response, **settings):
        url = f"{server.url}/shown"

        def answer(route):
            if route.request.url == url:
                route.fulfill(body=response.content, headers=dict(response.headers))
            elif "script-src 'self'" in response.headers.get("Content-Security-Policy", ""):
                route.continue_()  # A page of the site, unlike a report, may load the service's scripts.
            else:
                faults.append(f"request for {route.request.url}")
                route.abort()

        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.route("**/*", answer)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
