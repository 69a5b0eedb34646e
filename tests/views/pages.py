"""Reading a report in the browser."""

import re

import pytest

NARROWEST = {"width": 320, "height": 700}
PHONE = {"width": 360, "height": 700}
# What only a model of slopes can say.
UNEARNED = re.compile(r"p-value|baseline|odds ratio|marginal effect|std\. error", re.IGNORECASE)
# The words that the browser has set on more than one line.
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), broken = [];
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/\\b[A-Za-z]+/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      const isHash = walker.currentNode.parentElement.tagName === "CODE";
      if (range.getClientRects().length > 1 && !isHash) broken.push(word[0]);
    }
  }
  return broken;
}"""
# Right-to-left text that is neither isolated nor a block of its own direction.
NOT_ISOLATED = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), loose = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (/[\\u0590-\\u06ff\\u202e]/.test(node.data) && !node.parentElement.closest("bdi, [dir]")) loose.push(node.data);
  }
  return loose;
}"""


def confusion(page):
    return {cell: shown(page, cell) for cell in ("tp", "fp", "fn", "tn")}


def shown(page, name):
    return float(page.locator(f"#confusion [data-text={name}]").inner_text().replace(",", ""))


def percents(mark, *names):
    return [float(mark.get_attribute(name).rstrip("%")) / 100 for name in names]


def slide(page, share):
    slider = page.get_by_role("slider")
    slider.fill(str(round(share * int(slider.get_attribute("max")))))


def charts(page):
    return [chart.get_attribute("aria-label") for chart in page.locator("svg[role=img]").all()]


def assert_sound(page):
    text = page.locator("main").inner_text()
    assert not re.search(r"\b(None|nan|NaN|inf|undefined)\b", text)
    assert not re.search(r"[a-z]\.[A-Z][a-z]+ ", text), "Two sentences have no space between them."
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def assert_groups_match(page, evaluation):
    levels = evaluation["groups"][0]["levels"]
    for row, level in zip(page.locator(".rates tbody tr").all(), levels, strict=True):
        assert row.locator("th").inner_text().startswith(level["level"])
        rates = [("false_positive_rate", "fp", "tn"), ("false_negative_rate", "fn", "tp")]
        for cell, (rate, wrong, right) in zip(row.locator("td").all(), rates, strict=True):
            counts, estimate = level["confusion"], level["metrics"][rate]
            drawn = percents(cell.locator(".dot"), "cx") + percents(cell.locator(".whisker"), "x1", "x2")
            assert cell.locator("small").inner_text() == f"{counts[wrong]} of {counts[wrong] + counts[right]}"
            assert f"{estimate['value']:.1%}" in cell.inner_text()
            # Positions are rounded to a hundredth of a percent.
            assert drawn == pytest.approx([estimate["value"], estimate["low"], estimate["high"]], abs=1e-4)
