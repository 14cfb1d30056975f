// A run as a whole.

const VALIDATION = "validation score";
const ACCURACY = "validation accuracy";
const SPEED = "examples per second";
const STEPS = "iterations per second";
const MEMORY = ["memory", "peak memory", "device memory"];

const pointsOf = (run, name) => run.points.find((x) => x.name === name) ?? { x: [], y: [] };
const latest = (run, name) => pointsOf(run, name).y.at(-1);
const isOwn = (name) => ![VALIDATION, ACCURACY, SPEED, STEPS, ...MEMORY].includes(name);
const layerAddress = (run, node) => `#run/${run.id}/layers/${node}`;

function curve(run, name, label, color) {
  const { x, y } = pointsOf(run, name);
  return line(label, x, y, color);
}

/** The best validation score and its iteration. */
function bestValidation(run) {
  const { x, y } = pointsOf(run, VALIDATION);
  const best = (run.ascends ? Math.max : Math.min)(...y.filter((value) => value != null));
  return Number.isFinite(best) ? `${figure(best)} at ${count(x[y.indexOf(best)])}` : "–";
}

function runHeader(run, tab) {
  const link = (name, href) => html("a", { href, class: name === tab && "chosen" }, name);
  const about = ` · started ${moment(run.started)} · ${duration(run.updated - run.started)}`;
  const file = { href: `api/runs/${run.id}/export`, download: `${run.name}.html` };
  return [
    html("div", {}, html("h1", {}, run.name), html("p.dim", {}, state(run.state), about)),
    html("div.tabs", {}, link("Overview", `#run/${run.id}`), link("Layers", `#run/${run.id}/layers`)),
    !ANSWERS && html("a.button", file, "Export"),
  ];
}

function findingsOf(run, findings, linked) {
  return findings.map(({ title, text, nodes }) => {
    const link = linked && nodes.length > 0 && html("a", { href: layerAddress(run, nodes[0]) }, "Show");
    return html("p.finding", {}, html("b", {}, title), text, link);
  });
}

const RATIO_CHART = {
  log: true,
  layout: {
    shapes: [{
      type: "line", xref: "paper", x0: 0, x1: 1, y0: 1e-3, y1: 1e-3, layer: "below",
      line: { color: colour(9), width: 1, dash: "dot" },
    }],
  },
};

function overviewView(id) {
  const [header, tiles, findings] = [html("header"), html("div.tiles"), html("div.findings")];
  const [charts, about] = [new Charts(), html("div")];
  let range = null;

  function zoomed(to) {
    range = to;
    refresh();
  }

  function addScores(run, { x, mean, low, high, width }) {
    const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
    const band = [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor: `${colour(0)}2e` }];
    const curves = [line("training", x, mean, colour(0)), curve(run, VALIDATION, "validation", colour(1))];
    const remark = width > 1 ? `mean and range of each ${count(width)} iterations` : "by iteration";
    charts.add("Score", [...(width > 1 ? band : []), ...curves], { remark, wide: true, log: false, zoomed });
  }

  async function update() {
    const run = await ask(`runs/${id}`);
    const part = range && `first=${Math.floor(range[0])}&last=${Math.ceil(range[1])}`;
    const scores = part && !ANSWERS ? await ask(`runs/${id}/scores?${part}`) : run.scores;
    const has = (name) => latest(run, name) !== undefined;
    const memory = MEMORY.findLast(has);
    show(header, runHeader(run, "Overview"));
    show(
      tiles,
      tile("Iteration", count(run.iteration), `${counted(run.epoch, "epoch")} done`),
      tile("Score", figure(run.score), "of the last batch"),
      has(VALIDATION) &&
        tile("Validation score", figure(latest(run, VALIDATION)), `best ${bestValidation(run)}`),
      has(ACCURACY) && tile("Validation accuracy", percent(latest(run, ACCURACY))),
      has(SPEED) &&
        tile("Examples a second", figure(latest(run, SPEED)), `${figure(latest(run, STEPS))} iterations`),
      memory && tile(capitalized(memory), bytes(latest(run, memory))),
    );
    show(findings, findingsOf(run, run.findings, true));
    findings.hidden = !run.findings.length;
    show(about, card("Setup", "", facts(Object.entries(run.facts))));

    addScores(run, scores);
    const ratios = run.ratios.map(({ node, array, y }, place) =>
      line(`${run.nodes[node].label} ${array}`, run.sampled, y, colour(place)));
    const some = ratios.length < run.weights ? `${ratios.length} of ${run.weights} arrays` : "";
    charts.add("Update-to-parameter ratio", ratios, { ...RATIO_CHART, remark: some, legend: true });
    const accuracy = curve(run, ACCURACY, "accuracy", colour(1));
    charts.add("Validation accuracy", [accuracy], { y: { tickformat: ".1~%", hoverformat: ".2%" } });
    for (const name of run.points.map((x) => x.name).filter(isOwn)) {
      charts.add(name, [curve(run, name, name, colour(3))], { key: `own ${name}`, log: false });
    }
    const fromZero = { rangemode: "tozero", exponentformat: "SI" };
    const speed = curve(run, SPEED, SPEED, colour(2));
    charts.add("Speed", [speed], { remark: "examples a second", y: { ...fromZero, hoverformat: ",.0f" } });
    const memories = MEMORY.map((name, place) => curve(run, name, name, colour(4 + place)));
    const inBytes = { ...fromZero, tickformat: ".3~s", hoverformat: ".3s", ticksuffix: "B" };
    charts.add("Memory", memories, { y: inBytes });
    await charts.draw();
  }

  return { runs: [id], update, children: [header, tiles, findings, charts.element, about] };
}
