// Live registers along the listing, above a strip of what changed or is at fault. It doubles as a scroll bar.

const BUCKETS = 1000, CHART = 96, STRIP = 9;

function pressureView(model, goTo) {
  const { rows, sides } = model, count = Math.min(BUCKETS, rows.length), width = BUCKETS / count;
  const bucketOf = (row) => Math.floor((row * count) / rows.length);
  const top = greatest(sides.map((side) => side.registers)) * 1.08 || 1;
  const yOf = (registers) => CHART - (registers / top) * CHART;

  function curve(side, which) {
    const peaks = new Array(count).fill(0);
    let live = 0; // a row that only the other side has keeps the last value
    rows.forEach((row, at) => {
      live = side.live[row.at[which]] ?? live;
      peaks[bucketOf(at)] = Math.max(peaks[bucketOf(at)], live);
    });
    const steps = peaks.map((peak, at) => `V${yOf(peak).toFixed(1)}H${((at + 1) * width).toFixed(1)}`).join("");
    const role = which === sides.length - 1 ? "after" : "before";
    return [svg(`path.curve.${role}`, { d: `M0 ${CHART}${steps}V${CHART}` }),
      svg(`path.allotted.${role}`, { d: `M0 ${yOf(side.registers)}H${BUCKETS}` })];
  }

  const order = ["control", "moved", "changed", "added", "removed", "fault"], ticks = new Map(), heats = new Map();
  rows.forEach((row, at) => {
    const kind = row.faults ? "fault" : row.kind, bucket = bucketOf(at);
    if (order.indexOf(kind) > order.indexOf(ticks.get(bucket))) ticks.set(bucket, kind);
    if (row.heat) heats.set(bucket, Math.max(row.heat, heats.get(bucket) ?? 0));
  });
  const tick = (kind, at, opacity) =>
    svg(`rect.tick.${kind}`, { x: at * width, y: CHART + 3, width: Math.max(width, kind === "fault" ? 3 : 1), height: STRIP, opacity });
  const frame = svg("rect.frame", { y: 0, height: CHART + STRIP + 3 }), readout = el("span.readout");
  const rowAt = (event) => {
    const box = chart.getBoundingClientRect();
    return Math.max(0, Math.min(rows.length - 1, Math.floor(((event.clientX - box.left) / box.width) * rows.length)));
  };
  function point(event) {
    const each = rows[rowAt(event)].at.map((index, which) => sides[which].live?.[index] ?? "–");
    const index = rows[rowAt(event)].at.findLast((at) => at !== null);
    refill(readout, `at ${hex(index * WORD_BYTES)}: ${each.join(" → ")} live`);
    if (event.buttons) goTo(rowAt(event));
  }
  const chart = svg(
    "svg.chart",
    { viewBox: `0 0 ${BUCKETS} ${CHART + STRIP + 3}`, preserveAspectRatio: "none", role: "img",
      "aria-label": "Live registers along the code", pointerdown: point, pointermove: point, pointerleave: () => refill(readout) },
    sides.map((side, which) => side.live && curve(side, which)),
    [...heats].map(([at, heat]) => tick("heat", at, heat)), [...ticks].map(([at, kind]) => tick(kind, at)), frame,
  );
  const keys = sides.map((side, which) => el(
    `span.key.${which === sides.length - 1 ? "after" : "before"}`, {}, sides.length > 1 && `${SIDE_NAMES[which]}: `,
    side.live ? `up to ${greatest(side.live)} live of ${side.registers}` : "not known"));
  const kinds = new Set(ticks.values()), words = { control: "control code", fault: "at fault" };
  const swatches = [order.filter((kind) => kinds.has(kind)).map((kind) => el(`span.swatch.${kind}`, {}, words[kind] ?? kind)),
    heats.size > 0 && el("span.swatch.heat", {}, sides[0].heatName)];
  return {
    node: el("div.pressure", {}, el("div.legend", {}, el("b", {}, "Register pressure"), keys, swatches, readout), chart),
    frame: (first, last) => fill(frame, {
      x: (first / rows.length) * BUCKETS, width: Math.max(2, ((last + 1 - first) / rows.length) * BUCKETS) }, []),
  };
}
