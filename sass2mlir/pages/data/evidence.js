// Verdicts with their grounds, and plain tables.

const MOST_TABLE_ROWS = 12;
const isFailure = ({ verdict }) => verdict === "violated" || verdict === "unknown";

// A verdict may speak of code that a later pass has moved, so a place is a link only if it is still there.
function placesView(places, code) {
  return places.length > 0 && el("div.places", {}, places.map(({ offset, text, source }) => {
    const parts = [el("span.offset", {}, hex(offset)), el("code", {}, text), source && el("span.source", {}, source)];
    const isThere = text && code.textAt(offset) === text;
    return isThere ? el("button.place", { click: () => code.reveal(offset) }, parts) : el("div.place", {}, parts);
  }));
}

function findingView(finding, code) {
  const { contract, verdict, reason, places, trusted, domain, coverage, sides, warnings, timeline } = finding;
  const facts = [
    ["Instructions", placesView(places, code)],
    ["Holds", domain.map((line) => el("div", {}, line))],
    ["Trusts", trusted.map((rule) => el("span.rule", {}, rule))],
    ["Coverage", coverage],
    ["Sides", sides],
    ...warnings.map((each) => ["Warning", [el("div", {}, prose(each.reason)), placesView(each.places, code)]]),
  ].filter(([, value]) => value && value.length !== 0);
  const isOpen = verdict === "violated" || warnings.length > 0 || (verdict === "unknown" && places.length > 0);
  return el(
    `details.finding.${toneOf(verdict)}`, { open: isOpen },
    el("summary", {}, badge(verdict), el("b", {}, contract), el("span.reason", {}, prose(reason)),
      trusted.length > 0 && el("span.aside", {}, `trusts ${counted(trusted.length, "rule")}`)),
    facts.length > 0 && el("dl", {}, facts.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)])),
    timeline && timelineView(timeline, code),
  );
}

function findingsView(findings, code) {
  const gravity = (finding) => ["violated", "unknown", "tested", "proved"].indexOf(finding.verdict);
  return findings.toSorted((a, b) => gravity(a) - gravity(b)).map((finding) => findingView(finding, code));
}

// A line that the terminal indents has a label.
function linesView(lines) {
  return lines?.length > 0 && el("div.lines", {}, lines.map((line) => {
    const [, label, text] = line.match(/^ +(\w+): *(.*)$/s) ?? [];
    return label ? el("p.labelled", {}, el("span.aside", {}, label), el("span", {}, prose(text))) : el("p", {}, prose(line));
  }));
}

// The contracts of `check`, or one pass of `rewrite` with its own.
function groupView(group, evidence, code) {
  const findings = group.evidence.map((number) => evidence[number]);
  if (!group.status) return el("div.card", {}, findingsView(findings, code));
  const isExplained = findings.some(isFailure);
  return el(
    "details.pass", { open: group.status === "refused" },
    el("summary", {}, badge(group.status), el("b", {}, group.title), el("span.edits", {}, group.edits),
      el("span.verdicts", {}, findings.map(({ contract, verdict }) =>
        el(`span.${toneOf(verdict)}`, {}, verdict === "proved" ? contract : `${contract} is ${verdict}`)))),
    group.refusal && !isExplained &&
      el("div.lines", {}, el("p.alert.warn", {}, prose(group.refusal.reason)), placesView(group.refusal.places, code)),
    linesView(group.lines),
    findingsView(findings, code),
    !(findings.length || group.lines.length || group.refusal) && linesView(["It found nothing to do."]),
  );
}

function tableView({ title, head, rows, offsets }, code) {
  const isNumeric = head.map((_, at) => at > 0 && offsets.length > 0 && rows.every((row) => /^[\d,.%]*$/.test(row[at])));
  const cell = (tag, value, at) => el(isNumeric[at] ? `${tag}.number` : tag, {}, value);
  const rowView = (row, number) => {
    const click = Number.isInteger(offsets[number]) && code?.node && (() => code.reveal(offsets[number]));
    return el(click ? "tr.link" : "tr", { click }, row.map((value, at) => cell("td", value, at)));
  };
  const body = el("tbody", {}, rows.slice(0, MOST_TABLE_ROWS).map(rowView));
  const showAll = (event) => (refill(body, rows.map(rowView)), event.target.remove());
  return el("section", {}, el("h3", {}, title), el("div.card", {},
    el("table", {}, el("thead", {}, el("tr", {}, head.map((name, at) => cell("th", name, at)))), body),
    rows.length > MOST_TABLE_ROWS && el("button.more", { click: showAll }, `Show all ${grouped(rows.length)}`)));
}
