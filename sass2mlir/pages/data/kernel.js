// All that the report says of one kernel.

const NO_CODE = { textAt: () => "", reveal() {}, start() {} };
const IN_BYTES = ["spills", "shared", "stack", "size"];

function barsView({ title, values }) {
  const most = greatest(values.map(([, value]) => value)) || 1;
  return el("section", {}, el("h3", {}, title), el("div.card.bars", {}, values.map(([name, value]) => [
    el("span", {}, name), el("span.number", {}, grouped(value)), el("i", { style: { width: `${(100 * value) / most}%` } })])));
}

const factsView = (facts) => el("section", {}, el("h3", {}, "Summary"),
  el("dl.card.facts", {}, facts.map(([name, text]) => [el("dt", {}, name), el("dd", {}, text)])));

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
    el("div.tables", {}, kernel.facts && factsView(kernel.facts), kernel.bars && barsView(kernel.bars),
      kernel.tables?.map((table) => tableView(table, code))),
    kernel.hasCode && el("section", {}, el("h3", {}, "Code", el("span.aside", {}, kernel.counts)),
      code.node ?? el("p.caption", {}, data ? "It has no instructions." : missing)),
    kernel.rankings?.map((table) => tableView(table, code)),
  );
  code.start();
}
