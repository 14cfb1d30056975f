// Runs side by side.

/** What a run was set to: its facts, its layers, and the settings of those that all `runs` have. */
function settingsOf(run, _, runs) {
  const isCommon = (name, kind) =>
    runs.every(({ nodes }) => nodes.some((node) => node.name === name && node.kind === kind));
  const layers = run.nodes.flatMap(({ name, kind, shape, settings }) => [
    [`Layer ${name}`, `${kind} ${shape}`],
    ...Object.entries(isCommon(name, kind) ? settings : {})
      .filter(([setting, value]) => !setting.startsWith("shape of") && value !== run.facts.Updater)
      .map(([setting, value]) => [`Layer ${name}: ${setting}`, value]),
  ]);
  return new Map([...Object.entries(run.facts), ...layers]);
}

function comparison(runs) {
  const row = (name, cells) => html("tr", {}, html("th", {}, name), cells.map((x) => html("td", {}, x)));
  const results = {
    "State": (run) => state(run.state),
    "Iterations": (run) => count(run.iteration),
    "Score": (run) => figure(run.score),
    "Best validation score": bestValidation,
    "Validation accuracy": (run) => percent(latest(run, ACCURACY)),
    "Findings": (run) => run.findings.map((finding) => finding.title).join(", ") || "none",
  };
  const settings = runs.map(settingsOf);
  const differing = [...new Set(settings.flatMap((each) => [...each.keys()]))]
    .map((name) => [name, settings.map((each) => each.get(name) ?? "–")])
    .filter(([, values]) => new Set(values).size > 1);
  const heading = (run, n) =>
    html("th", {}, swatch(colour(n)), html("a", { href: `#run/${run.id}` }, run.name));
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, html("th"), runs.map(heading))),
    html(
      "tbody",
      {},
      Object.entries(results).map(([name, cell]) => row(name, runs.map(cell))),
      differing.map(([name, values]) => row(name, values)),
    ),
  );
}

function compareView(ids) {
  const [charts, table] = [new Charts(), html("div.scroll")];

  async function update() {
    const runs = await Promise.all(ids.map((id) => ask(`runs/${id}`)));
    const scores = runs.map((run, n) => line(run.name, run.scores.x, run.scores.mean, colour(n)));
    charts.add("Score", scores, { wide: true, log: false, legend: true });
    const own = runs.flatMap((run) => run.points.map((x) => x.name)).filter(isOwn);
    for (const name of new Set([VALIDATION, ACCURACY, ...own, SPEED, ...MEMORY])) {
      const curves = runs.map((run, n) => curve(run, name, run.name, colour(n)));
      const y = name === ACCURACY ? { tickformat: ".1~%" } : { exponentformat: "SI" };
      if (MEMORY.includes(name)) Object.assign(y, { tickformat: ".3~s", ticksuffix: "B" });
      const options = { key: `figure ${name}`, log: false, legend: true, y };
      charts.add(isOwn(name) ? name : capitalized(name), curves, options);
    }
    show(table, comparison(runs));
    await charts.draw();
  }

  const header = html("header", {}, html("h1", {}, `${counted(ids.length, "run")} side by side`));
  const below = card("Results", "and the settings that differ", table);
  return { runs: ids, update, children: [header, charts.element, below] };
}
