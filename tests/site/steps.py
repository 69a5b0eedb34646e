"""What the tests of the site share."""

import re

BROWSER = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}
KEY, PREDICT_KEY = "admin secret+é&=", "predict-secret"
HINT = "oddsmith_signed_in=1"  # The one cookie that a script may read.
NARROW = {"width": 320, "height": 640}


def publish(client, name, slope=1, **options):
    """Imports a version, which is quicker than training one."""
    response = client.post(
        f"/models/{name}/versions", params=options, json={"coefficients": {"Intercept": 0, "x": slope}}
    )
    assert response.is_success, response.text


def production(client, name):
    return client.get(f"/models/{name}").json()["aliases"].get("production")


def follow(page, words):
    page.get_by_role("link", name=words, exact=True).click()


def press(page, words):
    button = page.get_by_role("button", name=words, exact=True)
    button.wait_for()
    page.wait_for_load_state()  # So that the page's script is listening.
    button.click()


def assert_fits(page):
    """Nothing is unformatted or wider than the window, and every control has a name."""
    assert not re.search(r"\b(None|nan|NaN|undefined|null)\b", page.locator("main").inner_text())
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    unnamed = "fields => fields.filter(field => !field.labels.length && !field.ariaLabel).length"
    assert page.locator("input:not([type=hidden]), select").evaluate_all(unnamed) == 0
