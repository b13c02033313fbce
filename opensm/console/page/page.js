// Puts the page together, and follows the address, the pointer and the keyboard.

const byId = (id) => document.getElementById(id);
const drawing = new Drawing(byId("fabric"));
const saved = JSON.parse(byId("data").textContent);
const watch = saved ? null : new Watch(showData, showContact);
let fabric = null;

// Replaces a part's contents if they differ. The keyboard's focus stays on its link, or in the part.
function fill(id, children) {
  const [part, fresh] = [byId(id), element("div", "", ...children)];
  const focused = part.contains(document.activeElement) && document.activeElement;
  part.hidden = !fresh.hasChildNodes();
  if (fresh.innerHTML === part.innerHTML) return;
  const alike = () => [...part.querySelectorAll("a")].filter((each) => each.textContent === focused.textContent);
  const index = focused && alike().indexOf(focused);
  part.replaceChildren(...fresh.childNodes);
  if (focused) (alike()[index] ?? part.querySelector("h2") ?? drawing.canvas).focus({ preventScroll: true });
}

function showData(data) {
  const first = !fabric;
  fabric = new Fabric(data);
  drawing.load(fabric);
  const manager = fabric.byGuid.get(data.topology.manager_guid);
  document.title = `${watch ? "Fabric" : "Fabric report"}: ${data.source}`;
  byId("origin").textContent = [
    data.topology.structure, data.topology.engine && `${data.topology.engine} routing`,
    manager ? `seen from ${manager.name}` : `from ${data.source}`, data.written,
  ].filter(Boolean).join(" · ");
  showView(first);
}

function showContact(error) {
  const standby = fabric?.data.losses.state === "standby";
  if (!error) watch.heardAt = new Date().toLocaleTimeString();
  const alarm = error ? `The manager does not answer (${error.message}). ${watch.heardAt ?
    `This is the fabric as it was at ${watch.heardAt}.` : ""}` :
    standby && "This manager is a standby. Open the master's page for losses, rates and jobs.";
  fill("alarm", [alarm]);
  fill("contact", [!error && `Live, ${watch.heardAt}`]);
}

// Returns the node or cable that the address selects, and what the panel says.
function selection(view, matches) {
  const finding = allFindings(fabric).find((each) => each.id === view.finding);
  const asked = view.node ?? view.cable ?? view.finding;
  const item = fabric.byGuid.get(view.node) ?? fabric.ends.get(view.cable)?.cable ??
    (!asked && matches.length === 1 ? matches[0] : null);

  if (finding) return [finding.cable ?? finding.node, findingDetails(finding)];
  if (item) return [item, item.ends ? cableDetails(item, fabric) : nodeDetails(item, fabric)];
  if (asked) return [null, [heading(view.finding ? "That finding is gone" : "That is not on the fabric"), faint(asked)]];
  return [null, view.find?.trim() ? [] : overview(fabric)];
}

function showView(moved) {
  const view = wish();
  watch?.follow(view.job ?? "");
  if (!fabric) return;
  const matches = fabric.search(view.find ?? "");
  const [selected, details] = selection(view, matches);

  fill("totals", totals(fabric));
  fill("legend", legend(fabric, drawing.busiest));
  fill("results", view.find?.trim() ? itemList(counted(matches.length, "match", "matches"), matches, fabric) : []);
  fill("details", details);
  fill("of-job", jobPanel(fabric));
  fill("findings", findingsPanel(fabric));
  fill("busiest", busiestPanel(fabric));
  Object.assign(drawing, { selected, marked: new Set(matches) });
  if (selected && moved) drawing.reveal(selected);
  drawing.redraw();
}

function showAddress() {
  for (const [id, value] of [["search", wish().find ?? ""], ["job", wish().job ?? ""]]) {
    if (byId(id).value !== value) byId(id).value = value;
  }
  showView(true);
}

function go(changes) {
  if (address(changes) !== (location.hash || "#")) history.pushState(null, "", address(changes));
  showAddress();
}

function showTip(event) {
  const item = drawing.itemAt(event.offsetX, event.offsetY);
  drawing.canvas.style.cursor = item ? "pointer" : drawing.zoom > 1 ? "grab" : "";
  fill("tip", !item ? [] : [element("b", "", item.name ?? cableName(item)), element("p", "", item.ends ?
    [item.rate, ...item.states, item.waited && `waited ${percent(item.waited)}`].filter(Boolean).join(" · ") :
    [summary(item), troubleOf(item, fabric)?.textContent].filter(Boolean).join(" · "))]);
  const tip = byId("tip");
  tip.style.left = `${clamp(event.offsetX + 12, 0, drawing.canvas.clientWidth - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, event.offsetY - tip.offsetHeight - 8)}px`;
}

function listenToPointer(canvas) {
  let [travelled, beforeClick] = [0, null];
  canvas.addEventListener("pointerdown", () => { travelled = 0; });
  canvas.addEventListener("pointerleave", () => fill("tip", []));
  canvas.addEventListener("pointermove", (event) => {
    showTip(event);
    if (!event.buttons) return;
    travelled += Math.abs(event.movementX);
    drawing.move(drawing.offset - event.movementX / drawing.span);
  });
  canvas.addEventListener("click", (event) => {
    if (event.detail > 1) return;
    const item = travelled < 4 && drawing.itemAt(event.offsetX, event.offsetY);
    beforeClick = item?.ends ? { node: null, ...wish() } : null;
    if (item) go(selecting(item));
  });
  // Cables are everywhere, so one under a double click is not what was meant.
  canvas.addEventListener("dblclick", (event) => {
    if (beforeClick) go(beforeClick);
    drawing.zoomBy(3, event.offsetX);
    fill("tip", []);
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && Math.abs(event.deltaY) >= Math.abs(event.deltaX)) return;
    event.preventDefault();
    if (event.ctrlKey) drawing.zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 100), event.offsetX);
    else drawing.move(drawing.offset + event.deltaX / drawing.span);
  }, { passive: false });
}

function listenToKeys() {
  const pan = (screens) => drawing.move(drawing.offset + screens / drawing.zoom);
  const onCanvas = {
    ArrowLeft: () => pan(-0.25), ArrowRight: () => pan(0.25),
    "+": () => drawing.zoomBy(2), "=": () => drawing.zoomBy(2), "-": () => drawing.zoomBy(0.5),
  };
  const anywhere = { "/": () => byId("search").select(), Escape: () => go({ node: null }) };
  const inSearch = { Enter: () => byId("results").querySelector("a")?.focus() };
  addEventListener("keydown", (event) => {
    const keys = { search: inSearch, job: {}, fabric: { ...anywhere, ...onCanvas } }[event.target.id] ?? anywhere;
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
}

// What a link leads to may be off the screen: below in a narrow window, or above from a finding.
function followLink(event) {
  const target = event.target.closest("a");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const { find } = wish();
  event.preventDefault();
  history.pushState(null, "", target.hash);
  showAddress();
  byId(find === wish().find ? "details" : "results").querySelector("h2")?.scrollIntoView({ block: "nearest" });
}

// Paper is white, and its drawing has one size whatever the window's.
function setPaper(paper) {
  document.documentElement.classList.toggle("paper", paper);
  drawing.draw();
}

async function listJobs() {
  const reply = await ask("jobs").catch(() => ({ rows: [] }));
  byId("jobs").replaceChildren(...reply.rows.map((row) => new Option(counted(row.hosts, "host", "hosts"), row.job)));
}

function listen() {
  listenToPointer(drawing.canvas);
  listenToKeys();
  byId("search").addEventListener("input", (event) => {
    history.replaceState(null, "", address({ find: event.target.value, node: null }));
    showView(true);
  });
  byId("job").addEventListener("focus", listJobs);
  byId("job").addEventListener("change", (event) => go({ job: event.target.value.trim() }));
  byId("zoom-in").addEventListener("click", () => drawing.zoomBy(2));
  byId("zoom-out").addEventListener("click", () => drawing.zoomBy(0.5));
  byId("reset").addEventListener("click", () => {
    drawing.zoomBy(0);
    go({ find: null, job: null, node: null });
  });
  addEventListener("click", followLink);
  addEventListener("hashchange", showAddress);
  addEventListener("beforeprint", () => setPaper(true));
  addEventListener("afterprint", () => setPaper(false));
  new ResizeObserver(() => drawing.redraw()).observe(drawing.canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawing.redraw());
}

byId("job").hidden = !watch;
showAddress();
listen();
if (watch) watch.run();
else showData(saved);
