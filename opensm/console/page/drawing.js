// Draws the laid-out fabric on a canvas, and finds the node or cable under the pointer.

const DASHED = ["down", "missing", "drained", "damped", "disabled"]; // no route uses these
const LOAD_STEPS = 12;
const OUTLIERS = 60; // at most so many busy cables stand out from the crowd
const OUTLIER_FACTOR = 1.1;
const MARGIN = { left: 84, right: 12, top: 44, bottom: 22 };
const SWITCH_HEIGHT = 22;
const LABEL_MIN_WIDTH = 54; // below it, a name is shown whole or not at all
const WIDEST_SLOT = 260;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// Points on a Bézier curve that leaves and meets a row upright.
const arch = (x1, x2, y, rise) => Array.from({ length: 25 }, (_, i) => i / 24)
  .map((t) => [x1 + (x2 - x1) * t * t * (3 - 2 * t), y - 3 * rise * t * (1 - t)]);

function distanceToLine(x, y, points) {
  let least = Infinity;
  for (let i = 1; i < points.length; i++) {
    const [[x1, y1], [x2, y2]] = [points[i - 1], points[i]];
    const t = clamp(((x - x1) * (x2 - x1) + (y - y1) * (y2 - y1)) / ((x2 - x1) ** 2 + (y2 - y1) ** 2 || 1), 0, 1);
    least = Math.min(least, Math.hypot(x1 + t * (x2 - x1) - x, y1 + t * (y2 - y1) - y));
  }
  return least;
}

function nearest(items, distance, within) {
  let [found, least] = [null, within];
  for (const item of items) {
    const far = distance(item);
    if (far <= least) [found, least] = [item, far];
  }
  return found;
}

class Drawing {
  constructor(canvas) {
    Object.assign(this, { canvas, context: canvas.getContext("2d"), zoom: 1, offset: 0, selected: null });
    this.canvasWidth = canvas.clientWidth;
    this.marked = new Set(); // found by the search
    this.spots = []; // the boxes that the pointer can hit
    this.lines = []; // and the cables, from back to front
  }

  load(fabric) {
    Object.assign(this, layOut(fabric.nodes.filter((node) => !node.absent || node.cables.length)), { fabric });
    this.trunks = fabric.cables.filter(isTrunk);
    this.busiest = this.trunks.reduce((most, cable) => Math.max(most, cable.load), 0);
    const loads = this.trunks.map((cable) => cable.load).sort((a, b) => b - a);
    const usual = loads[Math.min(OUTLIERS, loads.length >> 1)];
    this.outliers = this.trunks.filter((cable) => cable.load > OUTLIER_FACTOR * usual);
    this.narrowest = this.switches.reduce((least, node) => Math.min(least, node.room), 1);
    for (const node of this.switches) {
      node.hostCables = node.cables.filter((cable) => {
        const peer = peerOf(cable, node);
        return !peer.level && (peer.type !== "helper" || toneOf(cable));
      });
    }
  }

  get span() { return (this.canvasWidth - MARGIN.left - MARGIN.right) * this.zoom; }
  screenX(x) { return MARGIN.left + (x - this.offset) * this.span; }
  rowY(level) { return MARGIN.top + (this.levels - level) * this.rowGap + this.headroom; }
  inView({ x, room }) { return x + room > this.offset && x - room < this.offset + 1 / this.zoom; }
  width(node) { return clamp(node.room * this.span * 0.84, 1.5, 150); }

  move(offset) {
    this.offset = clamp(offset, 0, 1 - 1 / this.zoom);
    this.redraw();
  }

  // Where an item is across the fabric, from 0 to 1; undefined if it is not drawn.
  placeOf(item) {
    if (item?.ends) return (this.placeOf(item.from) + (this.placeOf(item.to) ?? this.placeOf(item.from))) / 2;
    return item ? item.x ?? switchPeers(item)[0]?.x : undefined;
  }

  // Keeps the point at screen position `x` where it is. With none, the selection comes to the middle.
  zoomBy(factor, x) {
    const fixed = x ?? this.screenX(this.placeOf(this.selected) ?? this.offset + 0.5 / this.zoom);
    const anchor = this.offset + (fixed - MARGIN.left) / this.span;
    const most = Math.max(1, WIDEST_SLOT / ((this.narrowest ?? 1) * this.span / this.zoom));
    this.zoom = clamp(this.zoom * factor, 1, most);
    this.move(x === undefined ? anchor - 0.5 / this.zoom : anchor - (x - MARGIN.left) / this.span);
  }

  reveal(item) {
    const seen = (x) => x >= this.offset && x <= this.offset + 1 / this.zoom;
    const places = (item.ends ? [item.from, item, item.to] : [item]).map((each) => this.placeOf(each));
    if (places[0] !== undefined && !places.some(seen)) this.move(places[0] - 0.5 / this.zoom);
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  prepare() {
    const { canvas, context } = this;
    const style = getComputedStyle(canvas);
    const colours = new Map();
    this.colour = (name) => colours.get(name) ??
      colours.set(name, style.getPropertyValue(`--${name}`).trim()).get(name);
    this.canvasWidth = canvas.clientWidth;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";

    const height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
    const arcs = this.trunks.some((c) => c.from.level === this.levels && c.to.level === this.levels);
    this.hostsHeight = height * (this.levels > 1 || arcs ? 0.24 : 0.7);
    const rows = height - this.hostsHeight - SWITCH_HEIGHT;
    this.headroom = this.levels < 2 ? rows : arcs ? rows / this.levels : 0;
    this.rowGap = (rows - this.headroom) / Math.max(1, this.levels - 1);
    Object.assign(this, { spots: [], lines: [] });
  }

  draw() {
    this.frame = null;
    if (!this.fabric) return;
    this.prepare();
    this.drawPods();
    this.drawTrunks();

    const visible = this.switches.filter((node) => this.inView(node));
    for (const node of visible) this.drawHosts(node);
    for (const node of visible) this.drawBox(node, this.rowY(node.level));
    this.drawLoose();
    this.drawMarks();
    for (const spot of this.spots) {
      if (this.isSelected(spot.node) && spot.width < LABEL_MIN_WIDTH) this.drawCallout(spot);
    }
    this.drawAxis();
  }

  drawTrunks() {
    const { context, selected, fabric } = this;
    const focus = selected?.cables && (selected.level ? [selected] : switchPeers(selected));
    const found = this.trunks.filter((cable) => this.marked.has(cable));
    const dimmed = selected || fabric.hasJob || found.length;
    const nearby = this.trunks.filter((cable) => cable.mbps && (this.inView(cable.from) || this.inView(cable.to)));
    const opacityOf = (cables) => clamp(12 / Math.sqrt(cables.length), 0.1, 0.9);
    const opacity = opacityOf(nearby);
    const faulty = this.trunks.filter(toneOf);

    this.drawByLoad(nearby, dimmed ? Math.max(opacity / 4, 0.04) : opacity, opacity > 0.8 ? 1.5 : 0.8);
    this.crowd = this.lines.length;
    if (!dimmed) this.drawByLoad(this.outliers, 0.9, 1.2);
    const ofJob = nearby.filter((cable) => cable.inJob);
    context.globalAlpha = opacityOf(ofJob) / (selected ? 2 : 1);
    this.stroke(ofJob, this.colour("good"), 1.2);
    if (focus) this.drawByLoad(focus.flatMap((node) => node.cables).filter((c) => c.mbps && isTrunk(c)), 1, 1.6);
    for (const cable of faulty) {
      const aside = (found.length && !this.marked.has(cable)) || (fabric.hasJob && !cable.inJob && cable.mbps);
      context.globalAlpha = aside ? 0.2 : 1;
      context.setLineDash(DASHED.includes(cable.health) ? [6, 4] : []);
      this.stroke([cable], this.colour(toneOf(cable)), faulty.length > 30 ? 1.2 : 2.5);
    }
    context.globalAlpha = 1;
    context.setLineDash([]);
    if (selected?.ends && isTrunk(selected)) {
      this.stroke([selected], this.colour("accent"), 7);
      this.stroke([selected], this.colour("card"), 4);
      this.stroke([selected], this.colour(toneOf(selected) ?? "accent"), 2.5);
    }
  }

  // A selected cable stands out by its ends too.
  isSelected(node) {
    return node === this.selected || node === this.selected?.from || node === this.selected?.to;
  }

  drawPods() {
    const bottom = this.canvas.clientHeight - MARGIN.bottom;
    for (const pod of this.pods) {
      const [x, width] = [this.screenX(pod.left), pod.width * this.span];
      const top = this.rowY(pod.top) - SWITCH_HEIGHT;
      this.context.fillStyle = this.colour("page");
      this.context.fillRect(x, top, width, bottom - top);
      this.label(pod.name, x + width / 2, bottom + 9, width + 4, "faint");
    }
  }

  loadColour(share) {
    const [from, to] = share < 0.5 ? ["load-low", "load-mid"] : ["load-mid", "load-high"];
    const mix = share < 0.5 ? 2 * share : 2 * share - 1;
    const channel = (name, i) => parseInt(this.colour(name).substr(1 + 2 * i, 2), 16);
    return `rgb(${[0, 1, 2].map((i) => Math.round(channel(from, i) * (1 - mix) + channel(to, i) * mix))})`;
  }

  // The busiest cables are drawn last, on top.
  drawByLoad(cables, opacity, width) {
    const step = (cable) => Math.round(LOAD_STEPS * cable.load / Math.max(1, this.busiest));
    this.context.globalAlpha = opacity;
    for (const group of groupBy(cables, step).sort((a, b) => step(a[0]) - step(b[0]))) {
      this.stroke(group, this.loadColour(step(group[0]) / LOAD_STEPS), width);
    }
    this.context.globalAlpha = 1;
  }

  // Cables leave a switch side by side, so that parallel ones can be told apart.
  portX(node, cable) {
    const peer = peerOf(cable, node);
    const lean = 0.8 * (peer.x - node.x) - 0.1 + 0.1 * (cable.twin % 4);
    return this.screenX(node.x) + lean * this.width(node) / 2;
  }

  stroke(cables, colour, width) {
    const { context } = this;
    Object.assign(context, { strokeStyle: colour, lineWidth: width });
    for (const cable of cables) {
      const [low, high] = [cable.from, cable.to].sort((a, b) => a.level - b.level);
      const [x1, x2] = [this.portX(low, cable), this.portX(high, cable)];
      const y = this.rowY(low.level) - SWITCH_HEIGHT / 2;
      const room = low.level === this.levels ? this.headroom : this.rowGap / 2;
      const rise = 16 + 4 * (cable.twin % 4) + 1.25 * room * Math.sqrt(Math.abs(low.x - high.x));
      const points = low.level === high.level ? arch(x1, x2, y, rise) :
        [[x1, y], [x2, this.rowY(high.level) + SWITCH_HEIGHT / 2]];
      context.beginPath();
      for (const point of points) context.lineTo(...point);
      context.stroke();
      this.lines.push({ cable, points });
    }
  }

  // Cuts out the middle: names mostly differ at their end.
  fit(text, width) {
    let shown = text;
    for (let keep = text.length - 1; keep > 1 && this.context.measureText(shown).width > width; keep--) {
      shown = `${text.slice(0, Math.floor(keep / 3))}…${text.slice(Math.floor(keep / 3) - keep)}`;
    }
    return shown;
  }

  label(text, x, y, width, colour) {
    if (width < LABEL_MIN_WIDTH && this.context.measureText(text).width > width) return;
    Object.assign(this.context, { fillStyle: this.colour(colour), textAlign: "center" });
    this.context.fillText(this.fit(text, width), x, y + 0.5);
  }

  drawBox(node, y) {
    const [x, width] = [this.screenX(node.x), this.width(node)];
    const spot = { node, x: x - width / 2, y: y - SWITCH_HEIGHT / 2, width, height: SWITCH_HEIGHT };
    spot.tone = node.drained ? "note" : node.absent && "critical";
    this.fillSpot(spot, spot.tone || "switch");
    const whole = width >= LABEL_MIN_WIDTH + 6 || !node.suffix;
    this.label(whole ? node.label : node.suffix, x, y, width - 6, "card");
  }

  fillSpot(spot, colour) {
    this.context.fillStyle = this.colour(spot.node === this.selected && !spot.tone ? "accent" : colour);
    this.context.fillRect(spot.x, spot.y, spot.width, spot.height);
    this.spots.push(spot);
  }

  // A grid below the switch: named cells where there is room, dots where there is not.
  drawHosts(node) {
    const count = node.hostCables.length;
    const width = this.width(node);
    const height = node.level === 1 ? this.hostsHeight : Math.min(this.hostsHeight, this.rowGap / 4);
    const named = width >= 60 && count * 15 <= height * Math.floor(width / 60);
    const fitting = Math.ceil(Math.sqrt(count * width / height));
    const columns = named ? Math.ceil(count * 15 / height) : Math.max(fitting, Math.floor(width / 12), 1);
    const cell = width / columns;
    const step = Math.min(named ? 19 : Math.max(cell, 4), height / Math.ceil(count / columns));
    const top = this.rowY(node.level) + SWITCH_HEIGHT / 2 + 4;
    const [gapX, gapY] = [columns > 1 ? Math.min(2, cell / 4) : 0, Math.min(2, step / 4)];

    node.hostCables.forEach((cable, i) => {
      const spot = {
        node: peerOf(cable, node), cable, tone: toneOf(cable), width: cell - gapX, height: step - gapY,
        x: this.screenX(node.x) - width / 2 + (i % columns) * cell + gapX / 2,
        y: top + Math.floor(i / columns) * step,
      };
      this.fillSpot(spot, spot.tone ?? (cable.inJob ? "good" : named ? "rule" : "host"));
      if (!named) return;
      const plain = !spot.tone && !cable.inJob && spot.node !== this.selected;
      this.label(spot.node.name, spot.x + spot.width / 2, spot.y + spot.height / 2, cell - 6,
        plain ? "ink" : "card");
    });
  }

  // Hosts on no switch, such as two that are back to back.
  drawLoose() {
    const y = this.levels ? this.canvas.clientHeight - SWITCH_HEIGHT : this.canvas.clientHeight / 2;
    const { context } = this;
    for (const cable of this.fabric.cables.filter((c) => !c.from.level && !c.to.level)) {
      if (cable.from.x === undefined || cable.to.x === undefined) continue;
      Object.assign(context, { strokeStyle: this.colour(toneOf(cable) ?? "load-mid"), lineWidth: 2 });
      context.strokeRect(this.screenX(cable.from.x), y, (cable.to.x - cable.from.x) * this.span, 0);
      this.lines.push({ cable, points: [cable.from, cable.to].map((node) => [this.screenX(node.x), y]) });
    }
    for (const node of this.loose) this.drawBox(node, y);
  }

  // Rings make a small spot visible: a faulty host, a search hit, the selection.
  drawMarks() {
    const { context } = this;
    for (const spot of this.spots) {
      const found = this.isSelected(spot.node) || this.marked.has(spot.node) || this.marked.has(spot.cable);
      const tone = found ? "accent" : spot.width < 8 && spot.tone;
      if (!tone) continue;
      const margin = this.marked.size > 200 ? 0 : 3;
      Object.assign(context, { strokeStyle: this.colour(tone), lineWidth: 2 });
      context.strokeRect(spot.x - margin, spot.y - margin, spot.width + 2 * margin,
        spot.height + 2 * margin);
    }
  }

  drawCallout(spot) {
    const width = Math.min(this.context.measureText(spot.node.name).width, WIDEST_SLOT) + 12;
    const fits = spot.x + spot.width + 8 + width < this.canvas.clientWidth;
    const x = fits ? spot.x + spot.width + 8 : spot.x - 8 - width;
    const y = spot.y + spot.height / 2;
    this.context.fillStyle = this.colour("accent");
    this.context.fillRect(x, y - 10, width, 20);
    this.label(spot.node.name, x + width / 2, y, width - 11, "card");
  }

  drawAxis() {
    const { context } = this;
    const caption = (title, detail, y) => {
      context.fillStyle = this.colour("ink");
      context.fillText(title, 0, y - 7);
      context.fillStyle = this.colour("faint");
      context.fillText(detail, 0, y + 7);
    };
    Object.assign(context, { fillStyle: this.colour("card"), textAlign: "left" });
    context.fillRect(0, 0, MARGIN.left - 5, this.canvas.clientHeight);
    for (const row of byLevel(this.switches)) {
      const { level } = row[0];
      if (this.levels > 1 && this.rowGap < 28 && level % 5 !== 1) continue;
      caption(`Level ${level}`, counted(row.length, "switch", "switches"), this.rowY(level));
    }
    if (this.levels) caption("Hosts", "", this.rowY(1) + 48);
  }

  // A node before a cable, and a cable that stands out before one of the crowd.
  itemAt(x, y) {
    if (x < MARGIN.left - 5) return null;
    const spot = nearest(this.spots, (each) => Math.hypot(Math.max(each.x - x, x - each.x - each.width, 0),
      Math.max(each.y - y, y - each.y - each.height, 0)), 4);
    const lineAmong = (lines) => nearest(lines, ({ points }) => distanceToLine(x, y, points), 4);
    if (spot) return spot.node.guid ? spot.node : spot.cable;
    return (lineAmong(this.lines.slice(this.crowd)) ?? lineAmong(this.lines))?.cable;
  }
}
