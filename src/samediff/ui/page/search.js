// A search: its trials, their settings, and the best.

const MOST_CURVES = 40;
const MOST_TRIALS = 1000;

const settingOf = (trial, name) => trial.params.find(([own]) => own === name)?.[1];
const settingText = (x) => (typeof x === "string" ? x : Number.isInteger(x) ? String(x) : figure(x));

function dots(label, trials, x, color, size) {
  const [y, text] = [trials.map((t) => t.value), trials.map((t) => `Trial ${t.number}`)];
  const hovertemplate = "%{text}: %{y}<extra></extra>";
  return { label, x: trials.map(x), y, text, hovertemplate, mode: "markers", marker: { color, size } };
}

function addTrialCharts(charts, search, ranked) {
  const complete = search.trials.filter((t) => t.state === "complete" && t.value != null);
  const best = complete.filter((t) => t.number === search.best);
  const layout = { hovermode: "closest" };
  let record = search.maximize ? -Infinity : Infinity;
  const records = complete.map((t) => (record = (search.maximize ? Math.max : Math.min)(record, t.value)));
  const number = (t) => t.number;
  charts.add("Trials", [
    line("best so far", complete.map(number), records, colour(2), {
      mode: "lines", hoverinfo: "skip", line: { color: colour(2), width: 1.5, shape: "hv" },
    }),
    dots("pruned", search.trials.filter((t) => t.state === "pruned"), number, colour(9), 6),
    dots("complete", complete, number, colour(0), 8),
    dots(null, best, number, colour(2), 12),
  ], { remark: `${search.metric} by trial`, wide: true, log: false, layout });

  const curves = ranked.slice(0, MOST_CURVES).reverse().map(({ number, curve }) => {
    const [x, y] = [curve.map((point) => point[0]), curve.map((point) => point[1])];
    const color = number === search.best ? colour(2) : `${colour(9)}70`;
    return line(null, x, y, color, { name: `Trial ${number}`, mode: x.length > 1 ? "lines" : "markers" });
  });
  charts.add("Learning curves", curves, { remark: "by epoch", log: false, layout });

  for (const { name, log } of search.settings) {
    const having = (trials) => trials.filter((t) => settingOf(t, name) !== undefined);
    const values = having(complete).map((t) => settingOf(t, name));
    const isChoice = values.some((x) => typeof x === "string");
    const x = (t) => (isChoice ? plain(settingOf(t, name)) : settingOf(t, name));
    const scale = isChoice ? { type: "category" } : log ? logarithmic(values) : {};
    const traces = [dots(null, having(complete), x, colour(0), 8), dots(null, having(best), x, colour(2), 12)];
    const axis = { ...scale, exponentformat: "e", automargin: true };
    charts.add(name, traces, { key: `setting ${name}`, remark: `against ${search.metric}`, x: axis, layout });
  }
}

function searchView(id) {
  const [header, tiles, winner] = [html("header"), html("div.tiles"), html("div")];
  const [charts, table] = [new Charts(), html("div.scroll")];
  let order = null; // A column and a sign. Without them, the best trials come first.

  function sortBy(column) {
    order = { column, sign: order?.column === column ? -order.sign : 1 };
    refresh();
  }

  function trialTable(search, ranked) {
    const columns = [
      ["Trial", (t) => t.number, String],
      ["State", (t) => (t.number === search.best ? "best" : t.state), state],
      [search.metric, (t) => t.value, figure],
      ...search.settings.map(({ name }) => [name, (t) => settingOf(t, name), settingText]),
      ["Time", (t) => t.seconds, duration],
      ...(ranked.some((t) => t.error) ? [["Error", (t) => t.error, (text) => text]] : []),
    ];
    const key = columns[order?.column]?.[1];
    const compare = (a, b) => (a == null) - (b == null) || order.sign * ((a > b) - (a < b));
    const trials = key ? ranked.toSorted((a, b) => compare(key(a), key(b))) : ranked;
    const heading = ([name], column) => {
      const arrow = order?.column === column && (order.sign > 0 ? " ↑" : " ↓");
      return html("th", {}, html("button", { onclick: () => sortBy(column) }, name, arrow));
    };
    const row = (t) =>
      html("tr", { class: t.number === search.best && "chosen" },
        columns.map(([, value, text]) => html("td", {}, text(value(t)))));
    const head = html("thead", {}, html("tr", {}, columns.map(heading)));
    return [
      html("table", {}, head, html("tbody", {}, trials.slice(0, MOST_TRIALS).map(row))),
      trials.length > MOST_TRIALS && html("small", {}, `The first ${count(MOST_TRIALS)} in this order.`),
    ];
  }

  async function update() {
    const search = await ask(`searches/${id}`);
    const sign = search.maximize ? -1 : 1;
    const rank = (t) => (t.value == null ? 2 : t.state === "complete" ? 0 : 1);
    const ranked = search.trials.toSorted((a, b) => rank(a) - rank(b) || sign * (a.value - b.value));
    const best = search.trials.find((t) => t.number === search.best);
    const aim = `A search for the ${search.maximize ? "highest" : "lowest"} ${search.metric} · ${search.file}`;
    const inState = (name) => tile(capitalized(name), count(ranked.filter((t) => t.state === name).length));
    show(header, html("div", {}, html("h1", {}, search.name), html("p.dim", {}, aim)));
    show(tiles, tile(`Best ${search.metric}`, figure(best?.value)), ["complete", "pruned", "failed", "running"].map(inState));
    const settings = best && facts(best.params.map(([name, x]) => [name, settingText(x)]));
    show(winner, best && card("Best settings", `trial ${best.number}`, settings));
    winner.hidden = !best;
    show(table, trialTable(search, ranked));
    addTrialCharts(charts, search, ranked);
    await charts.draw();
  }

  const children = [header, tiles, winner, charts.element, card("All trials", "", table)];
  return { runs: [], search: id, update, children };
}
