// Charts, drawn by plotly.js.

const COLOURS = [
  "#4c7ff0", "#ee8a2b", "#21a776", "#d9569b", "#9470e8",
  "#1fa9c4", "#c2a012", "#e0564f", "#7d9b3a", "#8591a3",
];
const colour = (place) => COLOURS[place % COLOURS.length];
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const swatch = (background) => html("i.swatch", { style: `background: ${background}` });

/** plotly.js reads tags in text. */
const plain = (text) => String(text).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** A curve. Of few points, each is marked. */
function line(label, x, y, color, more = {}) {
  const mode = x.length < 30 ? "lines+markers" : "lines";
  return { label, x, y, mode, line: { color, width: 1.8 }, marker: { color, size: 5 }, ...more };
}

/** The library takes longer to start than all the rest, which does not wait for it. */
const loaded = new Promise((resolve) => addEventListener("load", resolve));

const resizing = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const { layout } = target;
    if (layout && contentRect.width && Math.abs(layout.width - contentRect.width) > 1) {
      Plotly.relayout(target, { width: contentRect.width });
    }
  }
});

/** Cards with charts, in the order in which they are first drawn. They keep their zoom. */
class Charts {
  #cards = new Map();
  #wanted = new Map();

  constructor(selector = "div.cards") {
    this.element = html(selector);
  }

  /**
   * Ask for a chart. `options` has the `remark` beside the title, settings of the axes `x` and
   * `y`, more of the `layout`, whether it is `wide`, and `zoomed`, which hears the x range.
   * With `log` as true or false there is a button for the scale.
   */
  add(title, traces, options = {}) {
    const drawn = traces.filter((trace) => trace.y.some((y) => y != null));
    if (drawn.length) this.#wanted.set(options.key ?? title, { title, traces: drawn, options });
  }

  /** Draw the charts that were asked for since the last call, and drop the others. */
  async draw() {
    const wanted = this.#wanted;
    this.#wanted = new Map();
    for (const [key, { element }] of this.#cards) {
      if (wanted.has(key)) continue;
      discard(element);
      this.#cards.delete(key);
    }
    [...wanted].forEach(([key, chart], place) => {
      if (!this.#cards.has(key)) {
        this.#cards.set(key, this.#card(chart));
        this.element.insertBefore(this.#cards.get(key).element, this.element.children[place]);
      }
      Object.assign(this.#cards.get(key), chart);
    });
    this.element.hidden = !wanted.size;
    await loaded;
    await Promise.all([...this.#cards.values()].map((chart) => this.#plot(chart)));
  }

  #card({ title, options }) {
    const chart = { log: options.log, plot: html("div.plot"), legend: html("div.legend") };
    chart.element = card(title, "", chart.plot, chart.legend);
    chart.element.classList.toggle("wide", Boolean(options.wide));
    if (options.log != null) {
      const onclick = ({ target }) => {
        target.setAttribute("aria-pressed", (chart.log = !chart.log));
        this.#plot(chart);
      };
      const attributes = { onclick, "aria-pressed": String(chart.log), title: "Logarithmic scale" };
      chart.element.firstChild.append(html("button.toggle", attributes, "log"));
    }
    resizing.observe(chart.plot);
    return chart;
  }

  async #plot(chart) {
    const { plot, traces, options, log } = chart;
    if (!plot.isConnected) return;
    show(chart.element.querySelector("small"), options.remark);
    const named = traces.filter((trace) => trace.label);
    const entry = (trace) => html("span", {}, swatch(trace.marker.color), trace.label);
    show(chart.legend, (traces.length > 1 || options.legend) && named.map(entry));
    const axis = { gridcolor: themed("--grid"), zeroline: false, exponentformat: "e", minexponent: 5 };
    const layout = {
      width: plot.clientWidth,
      height: plot.clientHeight,
      margin: { l: 54, r: 10, t: 6, b: 24 },
      font: { family: getComputedStyle(plot).fontFamily, size: 11, color: themed("--dim") },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      hovermode: "x unified",
      hoverlabel: {
        bgcolor: themed("--card"),
        bordercolor: themed("--line"),
        font: { color: themed("--text") },
        namelength: 40,
      },
      showlegend: false,
      uirevision: true,
      xaxis: { ...axis, exponentformat: "SI", hoverformat: ",", spikethickness: 1, ...options.x },
      yaxis: {
        ...axis,
        ...(log ? logarithmic(traces.flatMap((trace) => trace.y)) : { type: "linear" }),
        hoverformat: ".4~g",
        nticks: 7,
        ticklabelstandoff: 5,
        uirevision: String(log),
        ...options.y,
      },
      ...options.layout,
    };
    const data = traces.map(({ label, ...trace }) => ({ name: plain(label ?? ""), ...trace }));
    const isNew = !plot.layout;
    await Plotly.react(plot, data, layout, { displayModeBar: false, showTips: false });
    if (isNew && options.zoomed && plot.layout) {
      plot.on("plotly_relayout", (change) => {
        if (!Object.keys(change).some((name) => name.startsWith("xaxis"))) return;
        const { autorange, range } = plot.layout.xaxis;
        options.zoomed(autorange ? null : range);
      });
    }
  }
}

/** A logarithmic axis. Left to itself, plotly.js would label 0.002 as a lone 2. */
function logarithmic(values) {
  const powers = values.filter((x) => x > 0).map(Math.log10);
  const span = powers.reduce((a, b) => Math.max(a, b), -Infinity) -
    powers.reduce((a, b) => Math.min(a, b), Infinity);
  const ticks = span > 1.2 ? { dtick: Math.ceil(span / 6) } : { minorloglabels: "complete" };
  return { type: "log", tickformat: ".3~g", ...ticks };
}

/** Remove an element, and free its charts. */
function discard(element) {
  for (const plot of element.querySelectorAll(".plot")) {
    resizing.unobserve(plot);
    if (plot.layout) Plotly.purge(plot);
  }
  element.remove();
}
