from playwright.sync_api import expect

FORM = """<form><div class="field"><input name="limit"></div><div class="actions"><button>Go</button></div></form>"""
WIRING = """async ([form, path]) => {
    const { call, onSubmit } = await import(new URL("site/scripts/site.js", location));
    document.body.innerHTML = form;
    onSubmit(document.forms[0], () => call("GET", path, { query: { limit: document.forms[0].limit.value } }));
}"""


def submitted(visit, path, limit):
    page = visit("health")
    page.evaluate(WIRING, [FORM, path])
    page.get_by_role("textbox").fill(limit)
    page.get_by_role("button").click()
    return page


def test_a_problem_is_shown_beside_the_field_that_it_names(visit, client):
    page = submitted(visit, "models", "0")

    detail = client.get("/models?limit=0").json()["detail"]
    expect(page.locator(".field [role=alert]")).to_have_text(detail.replace("`", ""))
    expect(page.get_by_role("textbox")).to_be_focused()
    expect(page.get_by_role("textbox")).to_have_value("0")


def test_a_problem_that_names_no_field_is_shown_above_the_buttons(visit, client, name):
    page = submitted(visit, f"models/{name}", "1")

    expect(page.locator("[role=alert]:has(+ .actions)")).to_have_text(client.get(f"/models/{name}").json()["detail"])


def test_the_site_is_not_in_the_openapi_document(client):
    assert [path for path in client.get("/openapi.json").json()["paths"] if path.startswith("/site")] == []
