// The frame: a heading, the list of kernels, and the one that the address names after its `#`.

const report = embedded("report");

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
