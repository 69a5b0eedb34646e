// Shows one of the frames that the server prepared. Nothing is counted or formatted here.
(() => {
  const { frames, readings } = JSON.parse(document.getElementById("frames").textContent);
  const control = document.getElementById("control");
  const slider = document.getElementById("threshold");
  const typed = document.getElementById("typed");
  const nearest = document.getElementById("nearest");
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
    each("[data-rate]", (cell) => showRate(cell, readings[frame.rates[cell.dataset.rate]]));
    each("[data-point]", (mark) => {
      const [cx, cy] = frame.points[mark.dataset.point] ?? [null, null];
      place(mark, { cx, cy });
    });
    place(document.getElementById("cut"), { x1: frame.cut, x2: frame.cut });
    slider.setAttribute("aria-valuetext", frame.text.threshold);
    typed.value = frame.threshold;
    nearest.hidden = true;
    each("#control button", (button) => (button.disabled = slider.value === slider.defaultValue));
  }

  function moveTo(stop) {
    slider.value = stop;
    show();
  }

  // The page holds no scores, so a typed number gives way to the nearest one that has counts.
  function showTyped() {
    const wanted = typed.valueAsNumber;
    if (Number.isNaN(wanted)) return show();
    const stops = frames.map((frame) => Number(frame.threshold));
    const within = Math.min(Math.max(wanted, stops[0]), stops.at(-1));
    const distances = stops.map((stop) => Math.abs(stop - within));
    nearest.querySelector("span").textContent = typed.value;
    moveTo(distances.indexOf(Math.min(...distances)));
    nearest.hidden = typed.valueAsNumber === wanted;
  }

  slider.addEventListener("input", show);
  typed.addEventListener("change", showTyped);
  typed.addEventListener("keydown", (event) => {
    const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    moveTo(slider.valueAsNumber + step);
  });
  reset.addEventListener("click", () => moveTo(slider.defaultValue));
  control.hidden = false;
  show();
})();
