import sqlite3
from contextlib import closing
from urllib.parse import urljoin

import httpx
import pytest
from playwright.sync_api import expect

from app.api.site.routers import SITE_ROUTERS
from tests.forked import ForkedServer
from tests.site.steps import BROWSER, HINT, KEY, NARROW, PREDICT_KEY, assert_fits, follow, press, production, publish


def sign_in(page, key=KEY):
    page.get_by_label("Admin key").fill(key)
    press(page, "Sign in")


def send(server, method, path, **request):
    """As someone who has no key, and keeps no cookie."""
    return httpx.request(method, server.url + path, trust_env=False, timeout=120, **request)


def session(server, key=KEY):
    return {"Cookie": send(server, "POST", "/sign-in", data={"key": key}).headers["Set-Cookie"].partition(";")[0]}


def test_a_person_signs_in_works_and_signs_out(visit, keyed, keyed_site, name):
    publish(keyed.client, name)
    publish(keyed.client, name)
    page = visit(f"site/models/{name}?limit=1", root=keyed_site, viewport=NARROW)
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    sign_in(page, "wrong-secret")
    expect(page.get_by_role("alert")).to_contain_text("not a key")
    sign_in(page, PREDICT_KEY)
    expect(page.get_by_role("alert")).to_contain_text("predict key")
    assert "secret" not in page.content()
    assert_fits(page)
    sign_in(page, f" {KEY} ")
    expect(page).to_have_url(f"{keyed_site}site/models/{name}?limit=1")

    cookie, hint = sorted(page.context.cookies(), key=lambda own: own["name"])
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Lax", "/tools/risk")
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == [HINT, 0, 0]
    assert hint["path"] == cookie["path"]
    assert send(keyed, "GET", "/models", headers={"Cookie": HINT}).status_code == 401
    assert_fits(page)
    follow(page, "Promote…")
    page.wait_for_url("**/promote")
    press(page, "Promote version 2")
    expect(page.locator("#aliases")).to_have_text("production is version 2.")

    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")
    assert page.context.cookies() == []
    page.go_back(wait_until="commit")
    expect(page).to_have_url(f"{keyed_site}sign-in?next=site/models/{name}")
    assert send(keyed, "GET", "/models", headers={"Cookie": f"{cookie['name']}={cookie['value']}"}).status_code == 401
    log = keyed.log.read_text()
    assert "secret" not in log + cookie["value"] + "".join(addresses)
    assert cookie["value"] not in log


@pytest.mark.parametrize("path", ["models/{name}/versions/1/report", "models/{name}/monitor", "docs"])
def test_pages_outside_the_frame_offer_a_sign_out_only_in_a_session(visit, client, keyed, keyed_site, name, path):
    publish(client, name)
    publish(keyed.client, name)
    without_keys = visit(path.format(name=name))
    expect(without_keys.get_by_role("link", name="Models").first).to_be_visible()
    assert without_keys.get_by_role("button", name="Sign out").count() == 0

    page = visit(path.format(name=name), root=keyed_site)
    sign_in(page)
    press(page, "Sign out")

    expect(page).to_have_url(f"{keyed_site}sign-in")
    assert page.context.cookies() == []


def test_back_does_not_offer_to_send_a_refused_key_again(visit, keyed_site):
    page = visit(root=keyed_site)
    sign_in(page, "wrong-secret")
    expect(page.get_by_role("alert")).to_contain_text("not a key")
    sign_in(page)
    expect(page.locator("h1")).to_have_text("Models")
    page.go_back(wait_until="commit")

    expect(page.locator("h1")).to_have_text("Sign in")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_back_does_not_show_the_explorer_after_a_sign_out(visit, keyed_site):
    page = visit("docs", root=keyed_site)
    sign_in(page)
    follow(page, "Models")
    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")
    with page.expect_request(f"{keyed_site}sign-in"):
        page.go_back(wait_until="commit")
    expect(page.locator("h1")).to_have_text("Sign in")
    page.go_back(wait_until="commit")

    expect(page).to_have_url(f"{keyed_site}sign-in?next=docs")


def test_a_predict_key_signs_in_to_score_and_for_nothing_else(visit, keyed, keyed_site, name):
    publish(keyed.client, name)
    scoring = f"site/models/{name}/versions/production/score"
    page = visit(scoring, root=keyed_site)
    sign_in(page, PREDICT_KEY)
    page.wait_for_url(keyed_site + scoring)
    with page.expect_response("**/predict?*") as scored:
        page.get_by_label("x", exact=True).fill("0")
        page.keyboard.press("Enter")
    assert scored.value.json()["predictions"][0]["probability"] == 0.5

    assert page.request.delete(f"{keyed_site}models/{name}?force=true").status == 403
    assert page.goto(f"site/models/{name}").status == 403
    expect(page.get_by_role("alert")).to_contain_text("needs an admin key")
    page.goto(scoring)
    press(page, "Sign out")
    expect(page).to_have_url(f"{keyed_site}sign-in?next={scoring}")


def test_a_form_outlives_its_session(visit, keyed, keyed_site, name):
    publish(keyed.client, name)
    publish(keyed.client, name)
    page = visit(f"site/models/{name}/versions/2/promote", root=keyed_site)
    sign_in(page)
    page.wait_for_url(f"{keyed_site}site/**")
    page.get_by_label("Reason").fill("Kept")
    page.context.clear_cookies()
    with page.expect_response("**/aliases/production") as refused:
        press(page, "Promote version 2")
    assert "Basic" not in refused.value.headers["www-authenticate"]

    with page.context.expect_page() as opened:
        follow(page, "Sign in again in a new tab")
    sign_in(opened.value)
    expect(opened.value.locator("h1")).to_have_text("Promote version 2?")
    press(page, "Promote version 2")
    expect(page.locator("#history")).to_contain_text("Kept")


def test_the_explorer_works_once_signed_in(visit, keyed_site):
    page = visit("docs", root=keyed_site)
    sign_in(page)
    operation = page.locator("#operations-Models-list_models")
    operation.locator(".opblock-summary-control").click()
    try_it, execute = (operation.get_by_role("button", name=words) for words in ("Try it out", "Execute"))
    expect(try_it.or_(execute)).to_be_visible()
    if try_it.count():
        try_it.click()
    execute.click()

    expect(operation.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")


def test_no_page_is_reached_without_the_right_key(keyed):
    for_anyone = ("/sign-", "/site/scripts/")
    routes = [route for router in SITE_ROUTERS for route in router.routes if not route.path.startswith(for_anyone)]
    assert len(routes) > 8

    for route in routes:
        path, (method,) = route.path.format(name="m", version="1"), route.methods
        assert send(keyed, method, path).status_code == 401
        is_refused = send(keyed, method, path, auth=("", PREDICT_KEY)).status_code == 403
        assert is_refused != path.endswith("/score")
        location = send(keyed, method, path, headers=BROWSER).headers["Location"]
        assert urljoin(keyed.url + path, location).startswith(f"{keyed.url}/sign-in")


@pytest.mark.parametrize(
    "target",
    [
        "https://other.example",
        "//other.example",
        "/\\other.example",
        "\t//other.example",
        "../up",
        "a/%2e%2e/b",
        "javascript:1",
    ],
)
def test_a_sign_in_leads_only_to_a_page_of_the_service(keyed, target):
    assert send(keyed, "POST", "/sign-in", params={"next": target}, data={"key": KEY}).headers["Location"] == "./"


@pytest.mark.parametrize("elsewhere", [{"Origin": "https://other.example"}, {"Sec-Fetch-Site": "same-site"}])
def test_another_site_cannot_use_start_or_end_a_session(keyed, name, elsewhere):
    publish(keyed.client, name)
    cookie = session(keyed)
    requests = [
        ("POST", "/sign-in"),
        ("POST", "/sign-out"),
        ("POST", "/predict"),
        ("DELETE", f"/models/{name}?force=true"),
    ]

    for method, path in requests:
        assert send(keyed, method, path, headers=cookie | elsewhere, data={"key": KEY}).status_code == 403
    assert send(keyed, "POST", f"/predict?model={name}", headers=cookie, json={"x": 0}).status_code == 200
    assert production(keyed.client, name) == 1


def test_a_bearer_key_is_judged_by_itself(keyed):
    headers = session(keyed) | {"Authorization": f"Bearer {PREDICT_KEY}"}

    assert send(keyed, "GET", "/models", headers=headers).status_code == 403


def test_the_cookie_is_secure_if_the_browser_came_over_tls(keyed):
    headers = {"Host": "scores.example", "Origin": "https://scores.example"}

    assert "; Secure" in send(keyed, "POST", "/sign-in", headers=headers, data={"key": KEY}).headers["Set-Cookie"]


@pytest.mark.parametrize(("body", "status"), [(b"", 403), (b"key=%ff\xff&key=", 403), (b"key=" + b"k" * 20_000, 413)])
def test_an_odd_form_signs_no_one_in(keyed, body, status):
    response = send(keyed, "POST", "/sign-in", content=body)

    assert (response.status_code, "Set-Cookie" in response.headers) == (status, False)


def test_a_session_holds_on_every_replica_until_its_key_is_withdrawn_or_it_expires(keyed):
    kept, withdrawn = session(keyed), session(keyed, "spare-secret")
    with ForkedServer(keyed.folder, admin_keys=KEY) as replica:
        assert [send(replica, "GET", "/models", headers=own).status_code for own in (kept, withdrawn)] == [200, 401]
    with closing(sqlite3.connect(keyed.folder / "registry.db")) as registry, registry:
        registry.execute("UPDATE oddsmith_sessions SET expires_at = expires_at - 12 * 3600")

    assert send(keyed, "GET", "/models", headers=kept).status_code == 401


def test_without_keys_there_is_nothing_to_sign_in_to(visit, site):
    page = visit("sign-in")

    assert page.url == site
    assert page.get_by_role("button", name="Sign out").count() == 0
