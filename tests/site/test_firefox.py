from tests.site.firefox import ENTER, RIGHT, firefox
from tests.site.steps import HINT, KEY, PREDICT_KEY
from tests.views.samples import customers, train


def test_signing_in_the_slider_and_signing_out(keyed, keyed_site, name, tmp_path):
    train(keyed.client, name, customers())
    with firefox(tmp_path) as tab:
        tab.goto(f"{keyed_site}models/{name}/versions/1/report")
        tab.type("#key", f"wrong{ENTER}")
        tab.wait_for("[role=alert]", "not a key")
        tab.type("#key", PREDICT_KEY + ENTER)
        tab.wait_for("[role=alert]", "predict key")
        tab.type("#key", KEY + ENTER)
        tab.wait_for("h1", "version 1")
        assert tab.value("document.cookie") == HINT

        tab.type("#threshold", RIGHT * 5)
        chosen = float(tab.value("document.getElementById('typed').value"))
        counts = {cell: int(tab.text(f"#confusion [data-text={cell}]")) for cell in ("tp", "fp", "fn", "tn")}
        tab.type("#keep button", ENTER)
        tab.wait_for("h1", "Keep a new threshold?")
        tab.type("button.primary", ENTER)
        tab.wait_for("#versions h2", "2 versions")
        kept = keyed.client.get(f"/models/{name}/versions/2").json()
        assert kept["threshold"] == chosen > 0.5
        assert {cell: kept["evaluation"]["confusion"][cell] for cell in counts} == counts

        tab.type(".site-bar button", ENTER)
        tab.wait_for("h1", "Sign in")
        tab.back()
        tab.wait_for("form[action*=next]", "Admin key")
