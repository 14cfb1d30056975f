// The list of runs, the choice of a view by the address, and keeping both up to date.

const MILLISECONDS_BETWEEN_LOOKS = 1500;
const MOST_LISTED = 300;
const byId = (id) => document.getElementById(id);

let index = { runs: [], searches: [], problems: [], places: [] };
let view = { runs: [] };
let queue = Promise.resolve();

/** The parts of the address. Without any, the page follows the newest run. */
function route() {
  const [kind, id, ...rest] = location.hash.slice(1).split("/");
  const known = (list) => (id ?? "").split(",").filter((key) => list.some((x) => x.id === key));
  const ids = known(kind === "search" ? index.searches : index.runs);
  if (ids.length) return [kind, ids.join(","), ...rest];
  if (index.runs.length) return ["run", index.runs[0].id];
  return index.searches.length ? ["search", index.searches[0].id] : [];
}

function emptyView() {
  const code = 'from samediff import ui\n\nnet.fit(x, y, listeners=[ui.StatsListener("runs.db")])';
  const advice = `Record one in ${index.places.join(" or ")}, and it will show here as it trains.`;
  const children = [html("div.empty", {}, html("h1", {}, "No runs yet"), advice, html("pre", {}, code))];
  return { runs: [], update() {}, children };
}

function viewOf([kind, id, tab]) {
  if (!id) return emptyView();
  if (kind === "search") return searchView(id);
  if (kind === "compare") return compareView(id.split(","));
  return tab === "layers" ? layersView(id) : overviewView(id);
}

function compare(id) {
  const ids = view.runs.includes(id) ? view.runs.filter((x) => x !== id) : [...view.runs, id];
  if (ids.length) location.hash = ids.length > 1 ? `compare/${ids.join(",")}` : `run/${ids[0]}`;
  return ids.length > 0;
}

function showList() {
  const wanted = byId("filter").value.toLowerCase();
  const matching = (list) => list.filter((x) => x.name.toLowerCase().includes(wanted));
  const entry = (chosen, href, title, name, remark, box) =>
    html("div.entry", { class: chosen && "chosen" },
      html("a", { href, title }, html("b", {}, name), html("small", {}, remark)), box);
  const tab = route()[2] === "layers" ? "/layers" : "";
  const runEntry = (run) => {
    const chosen = view.runs.includes(run.id);
    const label = `Compare ${run.name}`;
    const box = { type: "checkbox", checked: chosen, onclick: () => compare(run.id), title: label };
    const remark = [state(run.state), ` · ${count(run.iteration)} · ${figure(run.score)}`];
    const title = `${run.name}\n${moment(run.started)}`;
    return entry(chosen, `#run/${run.id}${tab}`, title, run.name, remark, index.runs.length > 1 && html("input", box));
  };
  const searchEntry = ({ id, name, file, trials }) =>
    entry(view.search === id, `#search/${id}`, name, name, `${counted(trials, "trial")} · ${file}`);
  const [runs, searches] = [matching(index.runs), matching(index.searches)];
  const newest = `#compare/${runs.slice(0, COLOURS.length).map((run) => run.id).join(",")}`;
  show(
    byId("list"),
    runs.length > 0 && html("h2", {}, "Runs", runs.length > 1 && html("a", { href: newest }, "Compare")),
    runs.slice(0, MOST_LISTED).map(runEntry),
    runs.length > MOST_LISTED && html("small", {}, `Filter to find ${count(runs.length - MOST_LISTED)} more.`),
    searches.length > 0 && [html("h2", {}, "Searches"), searches.map(searchEntry)],
  );
  show(byId("places"), index.places.map((place) => html("p", {}, place)));
  byId("filter").hidden = index.runs.length + index.searches.length < 8 && !wanted;
}

async function bringUpToDate(always) {
  index = await ask("index");
  const parts = route();
  const key = parts.slice(0, 3).join("/");
  if (key !== view.key) {
    discard(byId("view").firstElementChild);
    view = { ...viewOf(parts), key };
    byId("view").append(html("div.stack", {}, view.children));
  }
  showList();
  const shown = [...index.runs, ...index.searches].filter((x) => [...view.runs, view.search].includes(x.id));
  document.title = [...shown.map((x) => x.name), "samediff"].join(" · ");
  const stamp = JSON.stringify([parts, shown]);
  if (always || stamp !== view.stamp || shown.some((x) => x.ended < x.trials)) await view.update(parts);
  view.stamp = stamp;
  document.body.dataset.shows = parts.join("/");
}

/** Updates take turns, so that an old answer never lands on a new one. */
function refresh(always = true) {
  const report = (error) => {
    const problems = [error?.message, ...index.problems];
    show(byId("problems"), problems.map((text) => text && html("p", {}, text)));
  };
  return (queue = queue.then(() => bringUpToDate(always)).then(report, report));
}

/** The page may share its machine with the trainer, so it rests for longer than it works. */
async function watch() {
  const start = performance.now();
  if (!document.hidden || !view.key) await refresh(false);
  if (!ANSWERS) setTimeout(watch, Math.max(MILLISECONDS_BETWEEN_LOOKS, 3 * (performance.now() - start)));
}

addEventListener("hashchange", () => refresh());
document.addEventListener("visibilitychange", () => refresh(false));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => refresh());
byId("filter").addEventListener("input", showList);
watch();
