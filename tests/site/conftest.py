import pytest
from playwright.sync_api import expect

from tests.browsers import chromium
from tests.forked import ForkedServer
from tests.site.proxy import under_a_prefix
from tests.site.steps import KEY, PREDICT_KEY

PATIENCE = 120_000  # Milliseconds: a first training waits for a worker to start.
expect.set_options(timeout=PATIENCE)


# Playwright keeps an event loop running in this thread, which must be gone before other packages' tests start theirs.
@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def site(server):
    """The shared server's root. It is under a path prefix, so every test checks that its pages work there."""
    with under_a_prefix(server) as root:
        yield root


@pytest.fixture(scope="package")
def keyed(tmp_path_factory):
    """A server with keys. Its `client` sends an admin key."""
    keys = {"admin_keys": f"{KEY},spare-secret", "predict_keys": PREDICT_KEY}
    with ForkedServer(tmp_path_factory.mktemp("keyed"), **keys) as running:
        running.client.auth = ("", KEY)
        yield running


@pytest.fixture(scope="package")
def keyed_site(keyed):
    with under_a_prefix(keyed) as root:
        yield root


@pytest.fixture
def visit(browser, site):
    """Opens a path such as "site/train" in a new profile, with Playwright's settings for a context.

    A script's error, a breach of the page's policy, a dialog or a request outside the root fails the test.
    """
    faults, contexts = [], []

    def note_console(message):
        # Chromium reports every status of 400 or more, and tests ask for those.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def open_page(path="", root=site, **settings):
        def note_request(request):
            if not request.url.startswith((root, "data:", "blob:", "file:")):
                faults.append(f"request for {request.url}")

        contexts.append(browser.new_context(base_url=root, **settings))
        contexts[-1].set_default_timeout(PATIENCE)
        page = contexts[-1].new_page()
        page.on("request", note_request)
        page.on("console", note_console)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(root + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
