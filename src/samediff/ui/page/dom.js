// Elements, numbers as text, and the server. Text only ever enters the page as text nodes.

const ANSWERS = JSON.parse(document.getElementById("answers").textContent); // Only in an export.

async function ask(address) {
  if (ANSWERS) return ANSWERS[address];
  const response = await fetch(`api/${address}`).catch(() => {
    throw new Error("The server does not answer. This page goes on when it is back.");
  });
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(body.error ?? `The server answered ${response.status}.`);
  return body;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** `html("p.note", {title}, "text")` is an element with classes, attributes and children. */
function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = filled(document.createElement(tag), attributes, children);
  element.classList.add(...classes);
  return element;
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replace the children that differ. The others keep their focus and their selected text. */
function show(parent, ...children) {
  const wanted = present(children).map((x) => (x instanceof Node ? x : new Text(x)));
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((child, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

const count = (x) => Math.round(x).toLocaleString("en");
const counted = (x, thing) => `${count(x)} ${thing}${x === 1 ? "" : "s"}`;
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const percent = (x) => (x == null ? "–" : `${(100 * x).toFixed(1)}%`);
const bytes = (x) => (x < 1e9 ? `${count(x / 1e6)} MB` : `${(x / 1e9).toFixed(2)} GB`);

function figure(x) {
  if (x == null) return "–";
  const size = Math.abs(x);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return x.toExponential(2);
  return size >= 1000 ? count(x) : String(Number(x.toPrecision(4)));
}

function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const moment = (seconds) =>
  new Date(1000 * seconds).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

const state = (name) => html("span.state", { class: name }, name);

const tile = (name, value, remark) =>
  html("div.tile", {}, html("small", {}, name), html("b", {}, value), html("small", {}, remark));

const card = (title, remark, ...children) =>
  html("section.card", {}, html("h3", {}, title, html("small", {}, remark)), children);

const facts = (pairs) =>
  html("dl", {}, pairs.map(([name, x]) => html("div", {}, html("dt", {}, name), html("dd", {}, x))));
