// Draws each figure when it comes into view, and works the controls that all figures share.
(() => {
  const DAY = 864e5, PRINTED_WIDTH = 700;
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const [form, only, from, to, tip, config] = ["view", "only", "from", "to", "tip", "config"].map(
    (id) => document.getElementById(id),
  );
  const figures = all("figure").map((element) => ({
    element,
    plot: element.querySelector(".plot"),
    spec: JSON.parse(element.querySelector("script").textContent),
  }));
  let picked = "", printing = false, closed = [];

  function showTip(event, text) {
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.max(0, event.clientY - tip.offsetHeight - 10)}px`;
  }

  function readLines({ spec, view, plot }, event) {
    const { form, dated } = spec.usermeta, format = view.locale().format(form);
    const left = plot.querySelector("svg").getBoundingClientRect().left + view.origin()[0];
    const at = view.scale("x").invert(event.clientX - left - view.padding().left) / (dated ? DAY : 1);
    const nearest = (xs) => xs.reduce((a, x, i) => (Math.abs(x - at) < Math.abs(xs[a] - at) ? i : a), 0);
    const name = (x) => (dated ? new Date(x * DAY).toISOString().slice(0, 10) : x.toLocaleString("en"));
    const points = spec.data.values.map((row) => [row, nearest(row.x)]);
    // A long line keeps its own extremes, so its nearest date may differ from the first line's.
    const heading = name(points[0][0].x[points[0][1]]);
    const lines = points.map(([{ series, x, y }, i]) =>
      `${series}: ${format(y[i])}${name(x[i]) === heading ? "" : ` (${name(x[i])})`}`);
    showTip(event, [heading, ...lines].join("\n"));
  }

  function parameters({ spec }) {
    const has = spec.data?.values?.some((row) => row.series === picked);
    const whole = from.selectedIndex <= 0 && to.selectedIndex === to.length - 1;
    const [first, last] = [+from.value, +to.value].sort((a, b) => a - b);
    return { only: has ? picked : "", span: whole ? null : [Date.UTC(first, 0, 0), Date.UTC(last, 11, 31)] };
  }

  function isEmpty({ spec }, span) {
    const days = spec.usermeta?.dated
      ? spec.data.values.flatMap(({ x }) => x)
      : spec.params?.find(({ name }) => name === "days")?.value;
    return span && days?.every((day) => day * DAY < span[0] || day * DAY > span[1]);
  }

  async function draw(figure, room = figure.plot.clientWidth) {
    const width = Math.max(room, +figure.plot.dataset.least), values = parameters(figure);
    const state = JSON.stringify([width, values]);
    if (!room || state === figure.state) return;
    figure.state = state;
    if (isEmpty(figure, values.span)) {
      figure.view?.finalize();
      figure.view = null;
      return figure.plot.replaceChildren("Nothing in these years.");
    }
    const spec = { ...structuredClone(figure.spec), width, autosize: { type: "fit-x", contains: "padding" } };
    spec.params = (spec.params ?? []).map((each) => (each.name in values ? { ...each, value: values[each.name] } : each));
    const style = JSON.parse(config.textContent), holder = document.createElement("div");
    style.legend.disable = Boolean(figure.element.querySelector(".legend"));
    if (style.legend.disable) for (const layer of [spec, ...(spec.layer ?? [])]) delete layer.encoding?.color?.legend;
    // With `ast`, expressions are interpreted, which the page's security policy requires.
    const { view } = await vegaEmbed(holder, spec, {
      mode: "vega-lite", renderer: "svg", ast: true, actions: false, defaultStyle: false,
      config: { ...style, aria: false },
      tooltip: (handler, event, item, text) => spec.usermeta || showTip(event, text),
    });
    if (state !== figure.state) return view.finalize();
    figure.view?.finalize();
    figure.view = view;
    figure.plot.replaceChildren(holder);
  }

  const redraw = () => printing || figures.filter((each) => each.near).forEach((each) => draw(each));

  function pick(series) {
    picked = series;
    only.value = [...only.options].some((option) => option.value === series) ? series : "";
    for (const legend of all(".legend")) {
      const keys = all("button", legend), has = keys.some((key) => key.dataset.series === series);
      for (const key of keys) key.classList.toggle("faded", has && key.dataset.series !== series);
    }
    for (const name of all("tbody th")) name.parentNode.classList.toggle("picked", name.textContent === series);
    redraw();
  }

  function sort(heading) {
    const body = heading.closest("table").tBodies[0], down = heading.ariaSort !== "descending";
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const value = (row) => (heading.cellIndex ? parseFloat(text(row).replace("−", "-").replaceAll(",", "")) : NaN);
    const order = (a, b) => value(a) - value(b) || text(a).localeCompare(text(b), "en", { numeric: true });
    for (const each of heading.parentNode.cells) each.ariaSort = null;
    heading.ariaSort = down ? "descending" : "ascending";
    body.append(...[...body.rows].sort((a, b) => isNaN(value(a)) - isNaN(value(b)) || (down ? order(b, a) : order(a, b))));
  }

  for (const heading of all(".long thead th")) {
    const button = Object.assign(document.createElement("button"), { title: "Sort", onclick: () => sort(heading) });
    button.append(...heading.childNodes);
    heading.append(button);
  }

  const days = figures.filter(({ spec }) => spec.usermeta?.dated).flatMap(({ spec }) =>
    spec.data.values.flatMap(({ x }) => [x[1] ?? x[0], x.at(-1)]));
  const [first, last] = [Math.min(...days), Math.max(...days)].map((day) => new Date(day * DAY).getUTCFullYear());
  for (let year = first; year <= last; year++) {
    from.add(new Option(year, year, year === first, year === first));
    to.add(new Option(year, year, year === last, year === last));
  }
  document.getElementById("years").hidden = from.length < 2;
  form.hidden = from.length < 2 && only.length < 3;
  document.documentElement.classList.add("drawing");

  from.onchange = to.onchange = redraw;
  only.onchange = () => {
    if (only.value) for (const fold of all("details[data-strategy]")) fold.open = fold.dataset.strategy === only.value;
    pick(only.value);
  };
  form.onreset = () => setTimeout(pick, 0, "");
  for (const key of all(".legend button")) key.onclick = () => pick(picked === key.dataset.series ? "" : key.dataset.series);
  for (const figure of figures) {
    new IntersectionObserver((entries) => {
      figure.near = entries.at(-1).isIntersecting;
      redraw();
    }, { rootMargin: "400px" }).observe(figure.element);
    figure.plot.onpointermove = figure.plot.onpointerdown = (event) =>
      figure.view && figure.spec.usermeta && figure.spec.data.values.length && readLines(figure, event);
    figure.plot.onpointerleave = (event) => event.pointerType === "touch" || showTip(event, "");
  }
  addEventListener("scroll", () => (tip.hidden = true), { passive: true });
  addEventListener("resize", redraw);
  addEventListener("beforeprint", () => {
    printing = true;
    closed = all("details:not([open])");
    for (const fold of closed) fold.open = true;
    for (const row of all(".row:has(> * + *):not(:has(th:nth-child(6)))")) row.classList.add("pair");
    for (const each of figures) draw(each, PRINTED_WIDTH / (each.element.parentNode.matches(".pair") ? 1.8 : 1));
  });
  addEventListener("afterprint", () => {
    printing = false;
    for (const fold of closed) fold.open = false;
    redraw();
  });

  // The rest are drawn one by one, so that a search or a picture of the whole page has them.
  const waiting = [...figures];
  (async function next() {
    const figure = waiting.shift();
    if (figure && !printing && figure.element.checkVisibility()) await draw(figure).catch(reportError);
    if (figure) setTimeout(next);
  })();
})();
