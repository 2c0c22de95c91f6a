// The frame: a heading, the list of kernels, and the one that the address names after its `#`.

const MOST_LISTED = 300;
const NO_CODE = { textAt: () => "", reveal() {}, start() {} };
const IN_BYTES = ["spills", "shared", "stack", "size"];
const report = embedded("report");

function figureView({ name, values }) {
  const [before, after] = [values[0], values.at(-1)];
  const spell = (value) => (typeof value === "number" ? grouped(value) : value ?? "?");
  const change = typeof before === "number" && typeof after === "number" && after - before;
  return el("div.figure", {},
    el("span.name", {}, IN_BYTES.includes(name) ? `${name}, bytes` : name),
    el("span.value", {}, before !== after && el("span.old", {}, `${spell(before)} → `), spell(after),
      change !== 0 && change && el(`span.change.${change > 0 ? "bad" : "good"}`, {}, `${change > 0 ? "+" : "−"}${grouped(Math.abs(change))}`)));
}

function kernelView(main, number) {
  const kernel = report.kernels[number], data = embedded(`code-${number}`), groups = kernel.groups ?? [];
  const findings = groups.filter((group) => !group.status).flatMap((group) => group.evidence).map((at) => report.evidence[at]);
  const code = data?.sides.at(-1).text.length ? explorerView(data, findings) : NO_CODE;
  const isRewrite = groups.some((group) => group.status);
  const shown = groups.map((group) => groupView(group, report.evidence, code));
  const missing = "Its code is left out to keep this page small. Choose it with --kernel.";
  refill(
    main,
    el("h2", {}, badge(kernel.status), el("span.name", {}, kernel.title)),
    el("p.identity", {}, [kernel.title !== kernel.name && kernel.name, kernel.member].filter(Boolean).join(" in ")),
    kernel.alerts?.map((text) => el(`p.alert.${toneOf(kernel.status)}`, {}, text)),
    kernel.figures && el("div.figures", {}, kernel.figures.map(figureView)),
    linesView(kernel.lines),
    groups.length > 0 && el("section", {}, el("h3", {}, isRewrite ? "Passes" : "Contracts"), isRewrite ? el("div.card", {}, shown) : shown),
    el("div.tables", {}, kernel.tables?.map((table) => tableView(table, code))),
    kernel.hasCode && el("section", {}, el("h3", {}, "Code", el("span.aside", {}, kernel.counts)),
      code.node ?? el("p.caption", {}, data ? "It has no instructions." : missing)),
  );
  code.start();
}

function sidebarView() {
  const list = el("div.list"), chips = el("div.chips"), statuses = new Map();
  const filter = el("input", { type: "search", placeholder: "Filter kernels", "aria-label": "Filter kernels", input: () => draw() });
  report.kernels.forEach(({ status }) => statuses.set(status, (statuses.get(status) ?? 0) + 1));
  let only = null, most = MOST_LISTED;

  const link = (target, status, title, member) => el(
    "a", { href: `#${target}`, title, "aria-current": String(target === chosen()) },
    el(`i.${toneOf(status)}`, { title: status }), el("span.name", {}, title.replace(/^void /, "")), member && el("small", {}, member));

  function draw() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matches = [...report.kernels.entries()].filter(([, { name, title, member, status }]) =>
      (only ?? status) === status && words.every((word) => `${name} ${title} ${member ?? ""}`.toLowerCase().includes(word)));
    refill(chips, [...statuses].map(([status, count]) => el(`button.badge.${toneOf(status)}`,
      { "aria-pressed": String(only === status), click: () => ((only = only === status ? null : status), draw()) },
      `${grouped(count)} ${status}`)));
    refill(list,
      report.tables.length > 0 && link("outside", "changed", "Outside the kernels"),
      matches.slice(0, most).map(([number, { status, title, member }]) => link(number, status, title, member)),
      matches.length > most && el("button.more", { click: () => ((most *= 4), draw()) }, `${grouped(matches.length - most)} more`),
      !matches.length && el("p.caption", {}, "No kernel matches."));
  }
  return { node: el("nav", { "aria-label": "Kernels" }, filter, chips, list), draw };
}

function chosen() {
  const target = location.hash.slice(1);
  if (/^\d+$/.test(target) && report.kernels[Number(target)]) return Number(target);
  const isAllQuiet = !report.kernels.length || toneOf(report.kernels[0].status) === "quiet";
  return report.tables.length && (target === "outside" || isAllQuiet) ? "outside" : 0;
}

function start() {
  const main = el("main"), sidebar = sidebarView();
  const hasChoice = report.kernels.length + report.tables.length > 1;
  refill(
    document.getElementById("app"),
    el("header", {},
      el("h1", { title: `sass2mlir ${report.version}` }, el("span.tool", {}, "sass2mlir "), report.command),
      report.outcome && badge(report.outcome), el("code.files", {}, report.files.join("  →  ")),
      el("p", {}, report.summary.join("  ·  "))),
    el("div.columns", {}, hasChoice && sidebar.node, main),
  );
  function show() {
    if (chosen() === "outside") refill(main, el("h2", {}, "Outside the kernels"), report.tables.map((each) => tableView(each)));
    else if (report.kernels.length) kernelView(main, chosen());
    main.scrollTop = 0;
    sidebar.draw();
  }
  addEventListener("hashchange", show);
  addEventListener("keydown", (event) => {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey) && event.target.type !== "search";
    if (isPlain && /^[np]$/.test(event.key)) main.querySelector(`[data-key=${event.key}]`)?.click();
  });
  show();
}

start();
