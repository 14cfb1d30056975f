// A run's graph, and the figures of the node that is chosen in it.

const KINDS = ["parameters", "gradients", "updates", "activations"];

function histogram(track, at) {
  const [counts, low, high] = [track.counts[at], track.low[at], track.high[at]];
  const total = counts.reduce((sum, n) => sum + n, 0);
  if (!total || low == null) return [];
  const bar = { type: "bar", marker: { color: colour(KINDS.indexOf(track.kind)) } };
  const hovertemplate = "%{y:.1%} near %{x:.3~g}<extra></extra>";
  if (low === high) return [{ ...bar, hovertemplate, x: [low], y: [1] }];
  const x = counts.map((_, bin) => low + ((bin + 0.5) * (high - low)) / counts.length);
  return [{ ...bar, hovertemplate, x, y: counts.map((n) => n / total) }];
}

function picturesOf({ height, width, pixels }) {
  const levels = atob(pixels);
  return Array.from({ length: levels.length / (height * width) }, (_, channel) => {
    const canvas = html("canvas", { width, height, title: `Channel ${channel}` });
    const image = new ImageData(width, height);
    for (let n = 0; n < height * width; n++) {
      const level = levels.charCodeAt(channel * height * width + n);
      image.data.set([level, level, level, 255], 4 * n);
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  });
}

function addCurves(charts, { sampled, tracks }) {
  const curves = (kind, name) =>
    tracks.filter((x) => x.kind === kind).map((x, n) => line(x.array || name, sampled, x[name], colour(n)));
  charts.add("Update-to-parameter ratio", curves("updates", "ratio"), RATIO_CHART);
  charts.add("Learning rate", curves("updates", "rate"), { y: { rangemode: "tozero" } });
  charts.add("Gradients", curves("gradients", "magnitude"), { remark: "mean magnitude", log: true });
  charts.add("Parameters", curves("parameters", "magnitude"), { remark: "mean magnitude", log: false });
  const output = tracks.find((track) => track.kind === "activations");
  if (!output) return;
  const spread = ["mean", "deviation"].map((name, n) => line(name, sampled, output[name], colour(3 + n)));
  charts.add("Activations", spread, { log: false });
  const dead = line("dead", sampled, output.dead, colour(7));
  charts.add("Dead units", [dead], { y: { range: [-0.03, 1.03], tickformat: ".0%", hoverformat: ".0%" } });
}

function addHistograms(charts, { tracks }, at) {
  for (const track of tracks) {
    charts.add([track.array, track.kind].join(" ").trim(), histogram(track, at), {
      remark: [track.low[at], track.high[at]].map((x) => figure(x && Number(x.toPrecision(2)))).join(" to "),
      x: { exponentformat: "e", nticks: 4, minexponent: 3, tickangle: 0, showgrid: false },
      y: { tickformat: ".0%", nticks: 4 },
      layout: { hovermode: "closest", bargap: 0.1, margin: { l: 42, r: 8, t: 4, b: 20 }, uirevision: at },
    });
  }
}

function layersView(id) {
  const [header, graph, about] = [html("header"), html("div.card.graph"), html("div.stack")];
  const [curves, histograms, pictures] = [new Charts(), new Charts("div.cards.small"), html("div")];
  const slider = html("input", { type: "range", min: 0, oninput: slide, "aria-label": "Iteration" });
  const [when, detail] = [html("small"), html("div.stack")];
  const time = html("div.moment", {}, "Histograms", slider, when);
  detail.append(about, pictures, time, histograms.element, curves.element);
  let [links, shown, figures] = [null, null, null];
  let pinned = null; // The iteration that the slider was left at, unless that was its end.

  function slide() {
    pinned = slider.value === slider.max ? null : figures.sampled[slider.value];
    drawHistograms();
  }

  function drawHistograms() {
    const { sampled } = figures;
    const at = Math.max(0, sampled.findLastIndex((x) => x <= (pinned ?? Infinity)));
    time.hidden = !(sampled.length && figures.tracks.length);
    if (!time.hidden) {
      Object.assign(slider, { max: sampled.length - 1, value: at });
      show(when, `at iteration ${count(sampled[at])}`);
      addHistograms(histograms, figures, at);
    }
    return histograms.draw();
  }

  async function update([, , , wanted]) {
    const run = await ask(`runs/${id}`);
    const usual = Math.max(0, run.nodes.findIndex((node) => node.size));
    const place = /^\d+$/.test(wanted) && wanted < run.nodes.length ? Number(wanted) : usual;
    const node = run.nodes[place];
    figures = await ask(`runs/${id}/nodes/${place}`);
    const arrays = Object.keys(node.arrays).sort((a, b) => node.arrays[b] - node.arrays[a]);
    const rank = (track) => (track.kind === "activations" ? arrays.length : arrays.indexOf(track.array));
    figures.tracks.sort((a, b) => rank(a) - rank(b)); // Weights come before biases.
    show(header, runHeader(run, "Layers"));
    if (!links) {
      const drawing = drawGraph(run.nodes, (n) => layerAddress(run, n));
      graph.append(drawing.element);
      links = drawing.links;
    }
    const flagged = new Set(run.findings.flatMap((finding) => finding.nodes));
    links.forEach((link, n) => {
      link.classList.toggle("chosen", n === place);
      link.classList.toggle("flagged", flagged.has(n));
    });
    if (place !== shown) {
      links[(shown = place)].scrollIntoView({ block: "nearest", inline: "nearest" });
      await Promise.all([curves.draw(), histograms.draw()]); // The last node's zoom goes with them.
    }
    const size = node.size ? [["parameters", count(node.size)]] : [];
    const settings = facts([["output", node.shape], ...size, ...Object.entries(node.settings)]);
    const own = run.findings.filter((finding) => finding.nodes.includes(place));
    show(about, card(node.label, !node.label.startsWith(node.kind) && node.kind, settings), findingsOf(run, own, false));
    pictures.hidden = !figures.pictures;
    if (figures.pictures) {
      const remark = `the first example at iteration ${count(figures.pictures.iteration)}`;
      const canvases = html("div.pictures", {}, picturesOf(figures.pictures));
      pictures.replaceChildren(card("Channels", remark, canvases));
    }
    addCurves(curves, figures);
    await Promise.all([drawHistograms(), curves.draw()]);
  }

  return { runs: [id], update, children: [header, html("div.layers", {}, graph, detail)] };
}
