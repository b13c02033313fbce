// The parts of the page that are text. Text from the fabric only ever becomes text nodes.

const MATCHES_SHOWN = 200;
const RANKED_SHOWN = 10;

const grouped = (number) => number.toLocaleString("en");
const percent = (share) => (share === undefined ? "" : `${Number((100 * share).toPrecision(2))}%`);
const counted = (count, one, many) => `${grouped(count)} ${count === 1 ? one : many}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

const heading = (text) => Object.assign(element("h2", "", text), { tabIndex: -1 });
const faint = (text) => text && element("p", "faint", text);
const tight = (text) => element("span", "tight", text);

// A column with nothing in it is left out.
function table(headings, rows) {
  const used = (cell, i) => rows.some((cells) => cells[i] || cells[i] === 0);
  const row = (tag, cells) => element("tr", "", ...cells.filter(used).map((cell) => element(tag, "", cell)));
  return element("table", "", element("thead", "", row("th", headings)),
    element("tbody", "", ...rows.map((cells) => row("td", cells))));
}

// The address is the whole view: a search, a job, and a node, cable or finding.
const wish = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(changes) {
  const { find, job, ...selection } = wish();
  const selects = ["node", "cable", "finding"].some((key) => key in changes);
  const view = Object.entries({ find, job, ...(!selects && selection), ...changes });
  return `#${new URLSearchParams(view.filter(([, value]) => value))}`.replaceAll("%3A", ":");
}

const selecting = (item) => (item?.ends ? { cable: item.id } : { node: item?.guid });
const anchor = (changes, className, ...children) =>
  Object.assign(element("a", className, ...children), { href: address(changes) });
const link = (item, text = item.name) => (item.ends || item.guid ? anchor(selecting(item), "", text) : text);
const searchLink = (find, className, ...children) => anchor({ find }, className, ...children);

const endName = ({ node, port }) => (node.level ? `${node.label} port ${port}` : node.name);
const cableName = (cable) => cable.ends.map(endName).join(" ↔ ");
const badge = (text, tone) => element("span", `badge ${tone}`, text);

function statesOf(cable, fabric) {
  if (!cable.states.length) return fabric.findings && element("span", "faint", "ok");
  return element("span", "", ...cable.states.flatMap((state) => [badge(state, toneOfState(state)), " "]));
}

function summary(node) {
  const lids = node.addresses.map((each) => each.lid).filter(Boolean);
  return [node.level && !node.absent ? `level ${node.level} switch` : node.type,
    lids.length && `LID ${lids.join(", ")}`, node.location, node.drained && "drained"].filter(Boolean).join(" · ");
}

function troubleOf(node, fabric) {
  const cable = !node.level && node.cables.find(toneOf);
  if (node.absent) return badge("absent", node.drained ? "note" : "critical");
  return cable && statesOf(cable, fabric);
}

function totals(fabric) {
  const count = (type) => fabric.nodes.filter((node) => node.type === type && !node.absent).length;
  const total = (name, value) => element("div", "", element("dt", "", name), element("dd", "", value));
  const found = (name, find, tone, always) => {
    const { length } = fabric.search(find);
    return (length > 0 || always) && total(name, searchLink(find, length ? tone : "good", grouped(length)));
  };
  return [total("host adapters", grouped(count("host"))), total("switches", grouped(count("switch"))),
    total("cables", grouped(fabric.cables.filter((cable) => cable.mbps).length)),
    found("absent nodes", "is:absent", fabric.nodes.some((node) => node.absent && !node.drained) ? "critical" : "note"),
    found("unhealthy cables", "is:unhealthy", "critical", fabric.findings),
    found("slow cables", "is:slow", "warning"), found("congested cables", "is:congested", "congested"),
    fabric.findings && total("findings",
      element("span", fabric.findings[0]?.severity ?? "good", grouped(fabric.findings.length)))];
}

function legend(fabric, busiest) {
  const states = groupBy(fabric.cables.flatMap((cable) => cable.states), (state) => state);
  const inJob = fabric.cables.filter((cable) => cable.inJob).length;
  return [
    busiest > 0 && element("span", "faint", "Host pairs routed: 0", element("i", "ramp"), grouped(busiest)),
    inJob > 0 && searchLink("is:job", "good", element("i"), `the job's (${grouped(inJob)})`),
    ...states.map(({ 0: state, length }) => searchLink(`is:${state}`, toneOfState(state),
      element("i", DASHED.includes(state) ? "dashed" : ""), `${state} (${grouped(length)})`))];
}

// A remedy has its commands between backticks.
function withCommands(text = "") {
  return element("span", "", ...text.split("`").map((part, i) => (i % 2 ? element("code", "", part) : part)));
}

function findingTable(findings) {
  return table(["", "Where", "What", "What to do"], findings.map((finding) => {
    const item = finding.cable ?? finding.node;
    const ambiguous = item && (item.ends?.map((end) => end.node) ?? [item]).some((node) => node.suffix);
    return [
      badge(finding.severity, finding.severity),
      item ? link(item, ambiguous ? item.name ?? cableName(item) : finding.place) : finding.place,
      element("div", "", anchor({ finding: finding.id }, "", finding.problem), faint(finding.evidence)),
      withCommands(finding.remedy)];
  }));
}

const leftOut = (reply) => Object.entries(reply.left_out ?? {})
  .map(([kind, count]) => faint(`${grouped(count)} lesser cases of ${kind} are left out.`));

function findingsPanel({ data, findings }) {
  if (!findings) {
    return [heading("Findings"), faint("A file says nothing of health. ‘ibsmctl plan’ lists its odd cabling.")];
  }
  const calm = data.doctor.state === "standby" ? "Nothing is wrong that a standby can see." : "Nothing is wrong.";
  return [heading("Findings"), findings.length ? findingTable(findings) : element("p", "good", calm),
    ...leftOut(data.doctor), !data.written && data.doctor.expected_topology &&
      faint("The cabling is not compared with expected_topology here; ‘ibsmctl doctor’ does that.")];
}

function jobPanel({ data, jobFindings, cables }) {
  if (!data.job) return [];
  if (!jobFindings) return [heading(`Job ${data.job}`), element("p", "critical", data.job_error)];
  return [heading(`Job ${data.job}: ${counted(cables.filter((c) => c.inJob).length, "cable", "cables")}`),
    jobFindings.length ? findingTable(jobFindings) :
      element("p", "good", "No fault and no congestion was found on these cables."),
    ...leftOut(data.job_doctor), faint(data.job_doctor.message)];
}

// By waits, by traffic and by routes; of the job's cables, if there is one.
function busiestPanel(fabric) {
  const ends = fabric.cables.filter((cable) => cable.inJob || !fabric.hasJob).flatMap((cable) => cable.ends);
  const ranked = (title, key, least) => {
    const worst = ends.filter((end) => end[key] >= least).sort((a, b) => b[key] - a[key]).slice(0, RANKED_SHOWN);
    return !worst.length ? [] : [heading(title + (fabric.hasJob ? ", of the job's" : "")),
      table(["From", "To", "Rate", "Sent", "Waited", "Host pairs", "State"], worst.map((end) => [
        link(end.cable, endName(end)), endName(end.cable.ends.find((other) => other !== end)),
        tight(end.cable.rate), percent(end.sent), percent(end.waited), end.load ? grouped(end.load) : "",
        statesOf(end.cable, fabric)]))];
  };
  return [...ranked("Ports that waited the most", "waited", 0.0001), ...ranked("Ports that send the most", "sent", 0.001),
    ...ranked("Ports with the most routes", "load", 1), faint(fabric.data.top?.message)];
}

const allFindings = (fabric) => [...fabric.jobFindings ?? [], ...fabric.findings ?? []];
const findingLines = (fabric, test) => groupBy(allFindings(fabric).filter(test), (finding) => finding.problem)
  .map(([finding]) => element("p", "", badge(finding.severity, finding.severity), " ", anchor({ finding: finding.id }, "", finding.problem)));

function nodeDetails(node, fabric) {
  const ends = node.cables.flatMap((cable) => cable.ends).filter((end) => end.node === node);
  const rows = ends.sort((a, b) => a.port - b.port).map((end) => {
    const far = end.cable.ends.find((other) => other !== end);
    return [link(end.cable, `${end.port}`),
      element("span", "", link(far.node, far.node.label), far.port && element("span", "faint tight", ` port ${far.port}`)),
      end.cable.rate && tight(end.cable.rate), end.load ? grouped(end.load) : "", percent(end.sent), percent(end.waited),
      element("span", "", statesOf(end.cable, fabric), end.cable.inJob && badge(" job", "good"))];
  });
  return [heading(node.name), element("p", "", troubleOf(node, fabric)), faint(`${summary(node)} · ${node.guid}`),
    ...node.addresses.filter((each) => each.portGuid !== node.guid)
      .map((each) => faint(`port ${each.port}: ${each.portGuid}`)),
    ...findingLines(fabric, (finding) => finding.node === node || finding.peer_guid === node.guid),
    rows.length > 0 && table(["Port", "Leads to", "Rate", "Pairs out", "Sent", "Waited", ""], rows)];
}

function cableDetails(cable, fabric) {
  const slow = cable.states.includes("slow") ? `, where most of its kind are ${cable.usual.rate}` : "";
  return [heading(cableName(cable)), element("p", "", statesOf(cable, fabric)),
    faint(cable.rate ? `${cable.rate}, ${cable.mbps / 1000} Gb/s${slow}` : "It carries nothing."),
    cable.inJob && element("p", "good", `Job ${fabric.data.job} uses it.`),
    ...findingLines(fabric, (finding) => finding.cable === cable),
    table(["End", "Port", "LID", "Pairs out", "Sent", "Waited", ""], cable.ends.map((end) => [
      link(end.node), end.port, (end.portGuid ? end : end.node.addresses[0])?.lid || "",
      end.load ? grouped(end.load) : "", percent(end.sent), percent(end.waited),
      end.node.absent && troubleOf(end.node, fabric)]))];
}

function findingDetails(finding) {
  const item = finding.cable ?? finding.node;
  return [heading(finding.problem), element("p", "", badge(finding.severity, finding.severity), " ",
    item ? link(item, item.name ?? cableName(item)) : finding.place),
  faint(finding.evidence), element("p", "", withCommands(finding.remedy))];
}

function itemList(title, items, fabric) {
  const hidden = items.length - MATCHES_SHOWN;
  return [heading(title), table([], items.slice(0, MATCHES_SHOWN).map((item) => (item.ends ?
    [link(item, cableName(item)), item.rate && tight(item.rate), statesOf(item, fabric)] :
    [link(item), element("span", "faint", summary(item)), troubleOf(item, fabric)]))),
  hidden > 0 && faint(`and ${grouped(hidden)} more`)];
}

// What the panel has while nothing is selected.
function overview(fabric) {
  const rank = (cable) => Object.keys(TONES).indexOf(cable.states[0]);
  const cables = fabric.cables.filter((cable) => toneOf(cable) && (cable.inJob || !fabric.hasJob))
    .sort((a, b) => rank(a) - rank(b));
  return cables.length ? itemList(`${counted(cables.length, "cable", "cables")} to look at`, cables, fabric) :
    [faint("Select a node, a cable or a finding to see it here.")];
}
