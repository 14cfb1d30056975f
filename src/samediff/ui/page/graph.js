// The network as boxes in rows, from its inputs at the top.

const BOX = { width: 148, height: 42, gap: 14, row: 62, lane: 4 };

/** Each node's row: below all its sources, and if it has none, just above its first reader. */
function rowsOf(nodes) {
  const rows = [];
  for (const { sources } of nodes) rows.push(Math.max(-1, ...sources.map((n) => rows[n])) + 1);
  const first = nodes.map(() => Infinity);
  nodes.forEach(({ sources }, n) => sources.forEach((s) => (first[s] = Math.min(first[s], rows[n]))));
  return rows.map((row, n) => (row === 0 && first[n] < Infinity ? first[n] - 1 : row));
}

/** Rows of slots. An edge that passes a row has a narrow slot in it, so it crosses no box. */
function slotsOf(nodes) {
  const rowOf = rowsOf(nodes);
  const rows = [];
  const add = (row, slot) => ((rows[row] ??= []).push(slot), slot);
  const chains = nodes.map((_, node) => [add(rowOf[node], { node, width: BOX.width, above: [] })]);
  nodes.forEach(({ sources }, node) => {
    for (const source of sources) {
      const [chain, length] = [chains[source], rowOf[node] - rowOf[source]];
      while (chain.length < length) {
        chain.push(add(rowOf[source] + chain.length, { width: BOX.lane, above: [chain.at(-1)] }));
      }
      chains[node][0].above.push(chain[length - 1]);
    }
  });
  rows.forEach((slots, row) => {
    const pull = ({ above }) => above.reduce((sum, { x }) => sum + x, 0) / above.length;
    slots.sort((a, b) => (a.above.length ? pull(a) : 1e9) - (b.above.length ? pull(b) : 1e9));
    let left = -slots.reduce((sum, slot) => sum + slot.width + BOX.gap, -BOX.gap) / 2;
    for (const slot of slots) {
      Object.assign(slot, { x: left + slot.width / 2, y: row * BOX.row });
      left += slot.width + BOX.gap;
    }
  });
  return rows.flat();
}

const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** The drawing, and each node's link in it. */
function drawGraph(nodes, addressOf) {
  const slots = slotsOf(nodes);
  const links = [];
  const edges = [];
  let [reach, bottom] = [0, 0];
  for (const { node, x, y, width, above } of slots) {
    [reach, bottom] = [Math.max(reach, Math.abs(x) + width / 2), Math.max(bottom, y + BOX.height)];
    for (const from of above) {
      const [top, middle] = [from.y + BOX.height, (from.y + BOX.height + y) / 2];
      edges.push(`M${from.x} ${top}C${from.x} ${middle} ${x} ${middle} ${x} ${y}`);
    }
    if (node == null) {
      edges.push(`M${x} ${y}v${BOX.height}`);
      continue;
    }
    const { label, kind, shape, family } = nodes[node];
    const detail = label.startsWith(kind) ? shape : `${kind} ${shape}`;
    links[node] = svg(
      "a",
      { href: addressOf(node), class: family, "aria-label": label },
      svg("title", {}, `${label}\n${kind} ${shape}`),
      svg("rect", { x: x - width / 2, y, width, height: BOX.height, rx: 8 }),
      svg("text", { x, y: y + 18 }, clipped(label, 19)),
      svg("text", { x, y: y + 33 }, clipped(detail.length > 24 ? kind : detail, 24)),
    );
  }
  const [width, height] = [2 * reach + 4, bottom + 4];
  const frame = { width, height, viewBox: `${-width / 2} -2 ${width} ${height}` };
  return { element: svg("svg", frame, svg("path", { d: edges.join("") }), links), links };
}
