// Shows one of the frames that the server prepared. Nothing is counted or formatted here.
(() => {
  const frames = JSON.parse(document.getElementById("frames").textContent);
  const control = document.getElementById("control");
  const slider = control.querySelector("input");
  const reset = control.querySelector("button");
  const each = (selector, act) => document.querySelectorAll(selector).forEach(act);

  function place(mark, percentages) {
    const entries = Object.entries(percentages);
    mark.classList.toggle("absent", entries.some(([, at]) => at === null));
    for (const [name, at] of entries) mark.setAttribute(name, `${at ?? 0}%`);
  }

  function showRate(cell, [[at, low, high], text, counts]) {
    cell.querySelector(".reading span").textContent = text;
    cell.querySelector(".reading small").textContent = counts;
    place(cell.querySelector(".dot"), { cx: at });
    place(cell.querySelector(".whisker"), { x1: low, x2: high });
  }

  function show() {
    const frame = frames[slider.valueAsNumber];
    each("[data-text]", (node) => (node.textContent = frame.text[node.dataset.text]));
    each("[data-rate]", (cell) => showRate(cell, frame.rates[cell.dataset.rate]));
    each("[data-point]", (mark) => {
      const [cx, cy] = frame.points[mark.dataset.point] ?? [null, null];
      place(mark, { cx, cy });
    });
    place(document.getElementById("cut"), { x1: frame.cut, x2: frame.cut });
    slider.setAttribute("aria-valuetext", frame.text.threshold);
    reset.disabled = slider.value === slider.defaultValue;
  }

  slider.addEventListener("input", show);
  reset.addEventListener("click", () => {
    slider.value = slider.defaultValue;
    show();
  });
  control.hidden = false;
  show();
})();
