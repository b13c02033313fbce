// Where each switch goes: a row for each level, and pods side by side. Sets node.x, from 0 to 1.

const POD_GAP = 0.18; // of the mean width of a pod

// The groups of switches that stay connected when only cables between levels up to `top` count.
function podsOf(switches, top) {
  const podOf = new Map();
  for (const first of switches) {
    if (podOf.has(first)) continue;
    podOf.set(first, first);
    const queue = [first];
    for (const node of queue) {
      for (const peer of switchPeers(node)) {
        if (peer.level > top || peer.level === node.level || podOf.has(peer)) continue;
        podOf.set(peer, first);
        queue.push(peer);
      }
    }
  }
  return groupBy(switches, (node) => podOf.get(node));
}

// The pods below the highest level at which there are several; what is above spans them all.
function splitIntoPods(switches, levels) {
  for (let top = levels; top >= 2; top--) {
    const pods = podsOf(switches.filter((node) => node.level <= top), top);
    if (pods.filter((pod) => pod.length > 1).length > 1) return { pods, top };
  }
  return { pods: [switches], top: levels };
}

function spread(row, left, width) {
  row.forEach((node, i) => {
    node.room = width / row.length;
    node.x = left + (i + 0.5) * node.room;
  });
}

// Switches with the same children stand together, in the order of their leftmost child.
function orderAbove(row) {
  const leftmost = new Map(row.map((node) => [node, Math.min(
    ...switchPeers(node).filter((peer) => peer.level < node.level).map((peer) => peer.x ?? 1), 1)]));
  return row.sort((a, b) => leftmost.get(a) - leftmost.get(b));
}

const byLevel = (switches) => groupBy(switches, (node) => node.level)
  .sort((a, b) => a[0].level - b[0].level);

// "rack7" for rack7-leaf1 and rack7-leaf2: the words with which all labels start, or their range.
function commonName(row) {
  const words = row.map((node) => node.label.split(/(?=[-_. ])/));
  const odd = words[0].findIndex((word, i) => words.some((other) => other[i] !== word));
  return odd < 0 ? row[0].label : words[0].slice(0, odd).join("") || `${row[0].label} to ${row.at(-1).label}`;
}

// Returns the pods, each with its left edge, width, top level and name.
function layOut(nodes) {
  const switches = nodes.filter((node) => node.level).sort((a, b) => a.level - b.level);
  const levels = switches.length ? switches.at(-1).level : 0;
  const { pods, top } = splitIntoPods(switches, levels);
  const rowsOfPods = pods.map(byLevel);
  const sizes = rowsOfPods.map((rows) => Math.max(0, ...rows.map((row) => row.length)));
  const sum = sizes.reduce((a, b) => a + b, 0);
  const gap = POD_GAP * sum / pods.length;
  const total = sum + gap * (pods.length - 1);

  let left = 0;
  const boxes = rowsOfPods.filter((rows) => rows.length).map((rows, i) => {
    const box = { left, width: sizes[i] / total, top, name: commonName(rows[0]) };
    for (const row of rows) spread(orderAbove(row), box.left, box.width);
    left += (sizes[i] + gap) / total;
    return box;
  });
  for (const row of byLevel(switches.filter((node) => node.level > top))) {
    spread(orderAbove(row), 0, 1);
  }

  const loose = nodes.filter((node) => !node.level && !switchPeers(node).length);
  spread(loose, 0, 1);
  return { switches, loose, levels, pods: pods.length > 1 ? boxes : [] };
}
