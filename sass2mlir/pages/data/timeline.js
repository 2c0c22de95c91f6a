// The execution in which a hang or a race was found: a lane for each warp, and a column for each step.

const LANE = 52, COLUMN = 62, GAP = 26, LANE_LABEL = 118, HANG_WIDTH = 300;
const LETTERS = { reads: "R", writes: "W", updates: "A", runs: "!" };
// Where a warp does several things in one step, the first of these is drawn.
const PROMINENCE = ["hangs", "runs", "writes", "reads", "updates", "sends", "passes", "waits", "arrives", "ends"];

// Neighbouring warps of one block that do the same throughout share a lane.
function lanesOf({ warps, blocks, moments }) {
  const lanes = [];
  for (let warp = 0; warp < warps * blocks; warp++) {
    const own = moments.filter((moment) => moment.warps.includes(warp));
    const key = own.map((moment) => moments.indexOf(moment)).join();
    if (warp % warps && lanes.at(-1).key === key) lanes.at(-1).last = warp;
    else lanes.push({ first: warp, last: warp, key, moments: own });
  }
  for (const lane of lanes) {
    const [first, last] = [lane.first % warps, lane.last % warps];
    const rank = blocks > 1 ? `rank ${Math.floor(lane.first / warps)}, ` : "";
    lane.label = rank + (first === last ? `warp ${first}` : `warps ${first}–${last}`);
  }
  return lanes;
}

function told({ threads, action, subject, is_at_fault: isAtFault }) {
  const verbs = {
    arrives: "arrives at", sends: "sends bytes to", waits: "waits for", hangs: "waits for ever for",
    ends: "has nothing more to synchronize", runs: subject ? "uses" : "runs this",
  };
  const verb = verbs[action] ?? (action in LETTERS && !isAtFault ? `${action} within` : action);
  const plural = verb.replace(/^(\w+)/, (word) => ({ has: "have", passes: "pass" })[word] ?? word.slice(0, -1));
  return `${threads} ${threads.startsWith("threads") ? plural : verb} ${subject}`.trim();
}

function labelOf({ subject, action, offset }, code) {
  if (action in LETTERS) return code.textAt(offset).match(/^(?:@\S+ )?(\w+)/)?.[1];
  const [, named, address, other] = subject.match(/^barrier (\d+)|^the mbarrier at 0x(\w+)|^(?:the )?([a-z]+)/) ?? [];
  return named ? `bar ${named}` : address ? `mbar ${address}` : other ?? "end";
}

function symbolFor(action) {
  if (action in LETTERS) {
    return [svg(`rect.access.${action}`, { x: -9, y: -9, width: 18, height: 18, rx: 4 }),
      svg("text.letter", { y: 4 }, LETTERS[action])];
  }
  const shapes = {
    arrives: "M0-7 7 6H-7Z", sends: "M-6-7 7 0-6 7Z", waits: "M0-7 7 0 0 7-7 0Z",
    passes: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0", hangs: "M-6-6 6 6M6-6-6 6", ends: "M0-7V7",
  };
  return svg(`path.sync.${action}`, { d: shapes[action] });
}

function timelineView(timeline, code) {
  const lanes = lanesOf(timeline), xs = new Map();
  let x = -COLUMN / 2 + 8;
  for (const { step } of timeline.moments) {
    if (!xs.has(step)) xs.set(step, (x += COLUMN + (timeline.gaps.includes(step) ? GAP : 0)));
  }
  const hangs = timeline.moments.some((moment) => moment.action === "hangs");
  const width = x + (hangs ? HANG_WIDTH : COLUMN), height = lanes.length * LANE + 14;
  const yOf = (lane) => lanes.indexOf(lane) * LANE + 22;
  const caption = el("p.caption", {}, "Point at an event to read it, or click to see its instruction."), drawn = new Set();
  const describe = (moment) => [told(moment), " at ", el("code", {}, `${hex(moment.offset)} ${code.textAt(moment.offset)}`)];

  function laneView(lane) {
    const y = yOf(lane), end = lane.moments.findLast((moment) => ["ends", "hangs"].includes(moment.action));
    const waits = lane.moments.filter((moment) => moment.action === "waits" && !moment.is_at_fault).map((wait) => {
      const later = lane.moments.slice(lane.moments.indexOf(wait));
      const until = later.find((m) => m.action === "hangs" || (m.action === "passes" && m.subject === wait.subject));
      const gap = timeline.gaps.find((step) => step > wait.step && step <= (until?.step ?? Infinity));
      const to = gap ? xs.get(gap) - (COLUMN + GAP) / 2 : xs.get(until?.step) ?? width;
      return svg(`path.waiting${until?.action === "hangs" ? ".stuck" : ""}`, { d: `M${xs.get(wait.step)} ${y}H${to}` });
    });
    const events = [...new Set(lane.moments.map((moment) => moment.step))].map((step) => {
      const order = (moment) => PROMINENCE.indexOf(moment.action) - 100 * moment.is_at_fault;
      const all = lane.moments.filter((moment) => moment.step === step);
      const [shown] = all.toSorted((a, b) => order(a) - order(b));
      drawn.add(shown.action);
      const explain = () => refill(caption, all.map((m, at) => [at ? "; " : "", describe(m)]));
      const lack = shown.action === "hangs" && shown.subject.replace(/^.*?which (is|has) |(;| of ending).*/g, "");
      return svg(
        `g.event${shown.is_at_fault ? ".fault" : ""}`,
        { transform: `translate(${xs.get(step)} ${y})`, tabindex: 0, "aria-label": told(shown),
          mouseenter: explain, focus: explain, click: () => code.reveal(shown.offset) },
        svg("circle.halo", { r: 14 }), symbolFor(shown.action), svg("text.subject", { y: 27 }, labelOf(shown, code)),
        lack && svg("text.lack", { x: 22, y: 4 }, lack),
      );
    });
    return { line: [svg("path.lane", { d: `M0 ${y}H${end ? xs.get(end.step) : width}` }), waits], events };
  }

  const lanesWith = (moment) => lanes.filter((lane) => lane.moments.includes(moment));
  const openings = timeline.moments.filter((moment) => moment.action === "passes").map((moment) => {
    const isAlike = (other) => other.step === moment.step && other.subject === moment.subject;
    const ys = timeline.moments.filter(isAlike).flatMap(lanesWith).map(yOf);
    return svg("path.opening", { d: `M${xs.get(moment.step)} ${Math.min(...ys)}V${Math.max(...ys)}` });
  });
  const faults = timeline.moments.filter((moment) => moment.is_at_fault && moment.action !== "waits");
  const [from, to] = [faults[0], faults.at(-1)].map((m) => m && [xs.get(m.step), yOf(lanesWith(m)[0])]);
  const bend = faults.length > 1 && (from[1] === to[1] ? from[1] - 26 : (from[1] + to[1]) / 2);
  const conflict = faults.length > 1 && !hangs &&
    svg("path.conflict", { d: `M${from}C${from[0]} ${bend} ${to[0]} ${bend} ${to}` });
  const gaps = timeline.gaps.map((step) =>
    svg("path.gap", { d: `M${xs.get(step) - (COLUMN + GAP) / 2} 0V${height}` }, svg("title", {}, "events left out")));
  const views = lanes.map(laneView);
  const scroller = el("div.scroller", {}, svg("svg", { width, height },
    views.map((view) => view.line), gaps, openings, conflict, views.map((view) => view.events)));
  new ResizeObserver(() => (scroller.scrollLeft = (to?.[0] ?? x) - scroller.clientWidth + (hangs ? HANG_WIDTH : 2 * COLUMN)))
    .observe(scroller);
  const actions = PROMINENCE.filter((action) => drawn.has(action));
  return el(
    "figure.timeline", {},
    el("div.legend", {}, el("b", {}, "One interleaving, from left to right"),
      actions.map((action) => el("span", {}, svg("svg", { viewBox: "-10 -10 20 20" }, symbolFor(action)), action)),
      conflict && el("span", {}, svg("svg", { viewBox: "0 0 20 20" }, svg("path.conflict", { d: "M0 10H20" })), "at fault"),
      gaps.length > 0 && el("span", {}, svg("svg", { viewBox: "0 0 20 20" }, svg("path.gap", { d: "M10 0V20" })), "events left out")),
    el("div.lanes", {},
      svg("svg.labels", { width: LANE_LABEL, height }, lanes.map((lane) => svg("text", { y: yOf(lane) + 4 }, lane.label))),
      scroller),
    caption,
  );
}
