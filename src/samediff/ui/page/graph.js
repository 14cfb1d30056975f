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

/** Where a slot would like to be: under its sources, of which a variable counts least. */
function pull({ above }) {
  const inner = above.filter((slot) => slot.above.length);
  const sources = inner.length ? inner : above.slice(0, 1);
  return sources.length ? sources.reduce((sum, { x }) => sum + x, 0) / sources.length : null;
}

/** Place a row. Slots that would overlap move as a block, and passing edges give way least. */
function arrange(slots, row) {
  slots.sort((a, b) => (pull(a) ?? 1e9) - (pull(b) ?? 1e9));
  const blocks = [];
  for (const slot of slots) {
    const weight = !slot.above.length ? 1e-9 : slot.node == null ? 1000 : 1;
    const wish = pull(slot) ?? blocks.at(-1)?.left ?? 0;
    let block = { slots: [slot], left: wish - slot.width / 2, width: slot.width + BOX.gap, weight };
    while (blocks.length && blocks.at(-1).left + blocks.at(-1).width > block.left) {
      const last = blocks.pop();
      const total = last.weight + block.weight;
      const left = (last.left * last.weight + (block.left - last.width) * block.weight) / total;
      block = { slots: [...last.slots, ...block.slots], left, width: last.width + block.width, weight: total };
    }
    blocks.push(block);
  }
  for (let { slots, left } of blocks) {
    for (const slot of slots) {
      Object.assign(slot, { x: left + slot.width / 2, y: row * BOX.row });
      left += slot.width + BOX.gap;
    }
  }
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
  rows.forEach(arrange);
  return rows.flat();
}

const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** The drawing, and each node's link in it. */
function drawGraph(nodes, addressOf) {
  const slots = slotsOf(nodes);
  const links = [];
  const edges = [];
  let [left, right, bottom] = [Infinity, -Infinity, 0];
  for (const { node, x, y, width, above } of slots) {
    [left, right] = [Math.min(left, x - width / 2), Math.max(right, x + width / 2)];
    bottom = Math.max(bottom, y + BOX.height);
    for (const from of above) {
      const [top, middle] = [from.y + BOX.height, (from.y + BOX.height + y) / 2];
      edges.push(`M${from.x} ${top}C${from.x} ${middle} ${x} ${middle} ${x} ${y}`);
    }
    if (node == null) {
      edges.push(`M${x} ${y}v${BOX.height}`);
      continue;
    }
    const { label, kind, shape, family } = nodes[node];
    const both = `${kind} ${shape}`;
    const short = family === "input" || family === "variable" ? shape : kind;
    const detail = label.startsWith(kind) ? shape : both.length > 24 ? short : both;
    links[node] = svg(
      "a",
      { href: addressOf(node), class: family, "aria-label": label },
      svg("title", {}, `${label}\n${both}`),
      svg("rect", { x: x - width / 2, y, width, height: BOX.height, rx: 8 }),
      svg("text", { x, y: y + 18 }, clipped(label, 19)),
      svg("text", { x, y: y + 33 }, clipped(detail, 24)),
    );
  }
  const [width, height] = [right - left + 4, bottom + 4];
  const frame = { width, viewBox: `${left - 2} -2 ${width} ${height}`, style: `min-width: ${0.75 * width}px` };
  return { element: svg("svg", frame, svg("path", { d: edges.join("") }), links), links };
}
