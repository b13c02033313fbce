// The fabric as the page knows it, made from the daemon's replies, and the search in it.
//
// The data has `nodes` and `cables`, whose columns are named below. All else is a console command's
// result with its `rows`: `topology` (without them), `losses`, `doctor`, `top`, and for a `job` also
// `job_doctor` and `job_top`. The page of a file has only the first.
"use strict";

const CONGESTED_SHARE = 0.05; // as in monitor/usage.h
const PPM = 1e6;

// A cable's states, worst first. Any other health is a warning.
const TONES = {
  down: "critical", missing: "critical", flapping: "critical", errors: "critical",
  silent: "critical", duplicate: "critical", unusable: "critical",
  degraded: "warning", damped: "warning", congested: "congested", slow: "warning",
  drained: "note", disabled: "note",
};

const toneOfState = (state) => state && (TONES[state] ?? "warning");
const toneOf = (cable) => toneOfState(cable.states[0]);
const isUnhealthy = (cable) => cable.health !== "ok" && TONES[cable.health] !== "note";
const isTrunk = (cable) => cable.from.level > 0 && cable.to.level > 0;
const endAt = (cable, node) => cable.ends[cable.from === node ? 0 : 1];
const peerOf = (cable, node) => (cable.from === node ? cable.to : cable.from);
const switchPeers = (node) => node.cables.map((c) => peerOf(c, node)).filter((n) => n.level);
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return [...groups.values()];
}

// The columns of a row of `topology` or `losses`. A cable's end names its node by GUID or by index.
const nodeColumns = (row) =>
  [row.guid, row.name, row.type, row.level, row.drained, row.lid, row.lmc, row.port_guid, row.location];
const endColumns = (row, side, load) => [row[`${side}_guid`], row[`${side}_port`], load,
  row[`${side}_lid`], row[`${side}_lmc`], row[`${side}_port_guid`]];
const cableColumns = (row) => [endColumns(row, "from", row.load_out),
  endColumns(row, "to", row.load_in), row.health, row.lanes, row.speed, row.rate_mbps];
const ofKind = (reply, kind) => reply?.rows.filter((row) => row.kind === kind) ?? [];

class Fabric {
  constructor(data) {
    Object.assign(this, { data, nodes: [], cables: [], byGuid: new Map(), ends: new Map() });
    for (const columns of data.nodes) this.addNode(columns);
    for (const row of ofKind(data.losses, "node")) this.addNode(nodeColumns(row), true);
    for (const columns of data.cables) this.addCable(columns);
    for (const row of ofKind(data.losses, "cable")) this.addCable(cableColumns(row));
    this.addFindings();
    this.addRates();
    this.judgeCables();
    this.placeAbsentSwitches();
    this.nameApart();
    this.nodes.sort((a, b) => naturalOrder(a.name, b.name));
    for (const node of this.nodes) node.cables.sort((a, b) => endAt(a, node).port - endAt(b, node).port);
    this.cables = this.nodes.flatMap((node) => node.cables.filter((cable) => cable.from === node));
  }

  endOf(guid, port) { return this.ends.get(`${guid}:${port}`); }

  addNode([guid, name, type, level, drained, lid, lmc, portGuid, location], absent = false) {
    if (this.byGuid.has(guid)) return;
    const node = {
      guid, name: name || guid, type, drained, absent, location, cables: [],
      level: type === "switch" ? level || 1 : 0,
      addresses: portGuid ? [{ port: 0, lid, lmc, portGuid }] : [],
    };
    this.nodes.push(node);
    this.byGuid.set(guid, node);
  }

  // The replies are not of one instant, and a dead cable may be listed from both ends: the first wins.
  addCable([from, to, health, lanes, speed, mbps]) {
    const ends = [from, to].map(([node, port, load = 0, lid, lmc, portGuid]) => ({
      node: this.nodes[node] ?? this.byGuid.get(node), port, load, lid, lmc, portGuid,
    }));
    if (!ends[0].node || ends.some((end) => this.endOf(end.node?.guid, end.port))) return;
    ends[1].node ??= { name: "an unknown node", level: 0, cables: [], addresses: [] };
    const cable = {
      id: `${ends[0].node.guid}:${ends[0].port}`, ends, from: ends[0].node, to: ends[1].node,
      health, mbps, rate: mbps ? `${lanes}x ${speed}` : "", load: Math.max(ends[0].load, ends[1].load),
      twin: ends[0].node.cables.filter((other) => peerOf(other, ends[0].node) === ends[1].node).length,
      sent: 0, waited: 0,
    };
    for (const end of ends) {
      end.cable = cable;
      if (end.node.guid) this.ends.set(`${end.node.guid}:${end.port}`, end);
      if (end.portGuid) end.node.addresses.push(end);
    }
    for (const node of new Set([cable.from, cable.to])) node.cables.push(cable);
    this.cables.push(cable);
  }

  addFindings() {
    const listed = (reply, prefix) => reply?.rows.map((row) => {
      if (row.kind.startsWith("missing_") && row.port) this.addCable([[row.node_guid, row.port], [], "missing"]);
      return {
        ...row, node: this.byGuid.get(row.node_guid), cable: this.endOf(row.node_guid, row.port)?.cable,
        id: `${prefix}${row.kind}:${row.node_guid ? `${row.node_guid}:${row.port}` : row.place}`,
      };
    });
    this.findings = listed(this.data.doctor, "");
    this.jobFindings = listed(this.data.job_doctor, "job:");
  }

  addRates() {
    const { top, job_top: jobTop } = this.data;
    for (const reply of [top, jobTop]) {
      for (const row of reply?.rows ?? []) {
        const end = this.endOf(row.node_guid, row.port);
        if (!end?.cable.mbps) continue;
        Object.assign(end, { sent: row.sent_ppm / PPM, waited: row.worst_waited_ppm / PPM });
        for (const key of ["sent", "waited"]) end.cable[key] = Math.max(end.cable[key], end[key]);
        end.cable.inJob ||= reply === jobTop;
      }
    }
    this.hasJob = Boolean(jobTop);
  }

  // A cable is slow as for `ibsmctl plan`: slower than most between switches, or most to hosts.
  judgeCables() {
    const commonest = (cables) => groupBy(cables.filter((c) => c.mbps), (c) => c.rate)
      .sort((a, b) => b.length - a.length)[0]?.[0];
    const usualTrunk = commonest(this.cables.filter(isTrunk));
    const usualOther = commonest(this.cables.filter((c) => c.to.type === "host"));
    for (const cable of this.cables) {
      cable.usual = isTrunk(cable) ? usualTrunk : usualOther;
      cable.states = [cable.health !== "ok" && cable.health, cable.waited >= CONGESTED_SHARE && "congested",
        cable.mbps < cable.usual?.mbps && "slow"].filter(Boolean);
    }
  }

  // The routes no longer give their level: a leaf has hosts, and another is above its lowest peer.
  placeAbsentSwitches() {
    for (const node of this.nodes.filter((each) => each.absent && each.level)) {
      const levels = switchPeers(node).filter((peer) => !peer.absent).map((peer) => peer.level);
      const leaf = node.cables.some((cable) => peerOf(cable, node).type === "host");
      node.level = leaf || !levels.length ? 1 : Math.min(...levels) + 1;
    }
  }

  // Nodes of one name get the end of their GUIDs. A switch's label is "leaf3" of "MF0;leaf3:MQM8700/U1".
  nameApart() {
    const shared = (key) => groupBy(this.nodes, key).filter((group) => group.length > 1);
    for (const node of this.nodes) node.label = node.name.match(/^MF0;([^:]+)/)?.[1] ?? node.name;
    for (const group of shared((node) => node.name)) {
      let digits = 4;
      while (new Set(group.map((node) => node.guid.slice(-digits))).size < group.length) digits += 2;
      for (const node of group) {
        node.suffix = ` #${node.guid.slice(-digits)}`;
        node.name += node.suffix;
        node.label += node.suffix;
      }
    }
    for (const node of shared((each) => each.label).flat()) node.label = node.name.replace(/^MF0;|:[^/]*/g, "");
  }

  // Nodes that fit every word. With a word such as "is:slow", the cables in that state instead.
  search(text) {
    const words = text.toLowerCase().replace(/\blid[ :=]+/g, "lid:").split(/\s+/).filter(Boolean);
    const tests = words.map(testOf);
    const pool = words.some((word) => word.startsWith("is:") && word !== "is:absent") ? this.cables : this.nodes;
    const fits = (item, test) => test(item) || item.ends?.some((end) => test(end.node));
    return words.length ? pool.filter((item) => tests.every((test) => fits(item, test))) : [];
  }
}

function testOf(word) {
  const state = word.match(/^is:(.*)/)?.[1];
  const lid = Number(word.replace(/^lid:/, ""));
  const digits = word.replace(/^(0x|fe80(::|:0000:0000:0000:))|:/g, "");
  const hasLid = (node) => node.addresses?.some((a) => a.lid && lid >= a.lid && lid < a.lid + 2 ** a.lmc);
  const hasGuid = (node) => digits.length > 5 &&
    (node.guid?.includes(digits) || node.addresses?.some((a) => a.portGuid.includes(digits)));

  if (state === "absent") return (node) => node.absent;
  if (state === "unhealthy") return (item) => item.ends && isUnhealthy(item);
  if (state === "job") return (item) => item.inJob;
  if (state !== undefined) return (item) => item.states?.includes(state);
  if (word.startsWith("lid:")) return hasLid;
  return (node) => [node.name, node.location].some((text) => text?.toLowerCase().includes(word)) ||
    hasLid(node) || hasGuid(node);
}
