"""What the tests of the training and scoring pages share."""

from pathlib import Path

import pandas as pd

SAMPLE = Path(__file__).parents[2] / "openapi_examples" / "churn.csv"
CHURN = pd.read_csv(SAMPLE).head(400)
MARKUP = "<img src=x onerror=alert(1)>"


def saved(table, path):
    if path.suffix == ".xlsx":
        table.to_excel(path, index=False)
    else:
        table.to_csv(path, index=False)
    return path


def choose(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Choose a file", exact=True).click()
    chooser.value.set_files(path)


def trained(client, name, table=CHURN, **options):
    answer = client.post("/train", params={"model": name, **options}, content=table.to_csv(index=False))
    assert answer.status_code == 201, answer.text
    return answer.json()


def field(page, label):
    """The control with that label, its hint and any problem."""
    return page.locator(".field", has=page.get_by_label(label, exact=True))
