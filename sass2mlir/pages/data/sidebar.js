// The list of kernels.

const MOST_LISTED = 300;

// A template's instances can agree in hundreds of characters, so each is listed by what sets it apart.
function briefNames(titles) {
  const families = new Map();
  const names = titles.map((title) => {
    const [, base, rest] = title.replace(/^void /, "").replaceAll("(anonymous namespace)::", "").match(/^([^<(]*)(.*)$/s);
    const name = { base: base || title, parts: rest.split(/\s*[<>(),]+\s*/).filter(Boolean) };
    (families.get(base) ?? families.set(base, []).get(base)).push(name);
    return name;
  });
  for (const family of families.values()) {
    const [{ parts: model }] = family, agree = (at) => family.every(({ parts }) => parts.at(at) === model.at(at));
    const isInStep = family.every(({ parts }) => parts.length === model.length);
    const common = model.map((_, at) => agree(at)), head = [...common, false].indexOf(false);
    const tail = [...model.map((_, at) => agree(-1 - at)), false].indexOf(false);
    for (const name of family) {
      const isOwn = (_, at) => (isInStep ? !common[at] : at >= head && at < name.parts.length - tail);
      name.rest = name.parts.filter(isOwn).map((part) => part.replace(/\w+::/g, "")).join(", ");
    }
  }
  return names;
}

function sidebarView() {
  const list = el("div.list"), chips = el("div.chips"), statuses = new Map();
  const filter = el("input", { type: "search", placeholder: "Filter kernels", "aria-label": "Filter kernels", input: () => draw() });
  report.kernels.forEach(({ status }) => statuses.set(status, (statuses.get(status) ?? 0) + 1));
  let only = null, most = MOST_LISTED;

  const names = briefNames(report.kernels.map((kernel) => kernel.title));
  const link = (target, { status, title, member }, { base, rest }) => el(
    "a", { href: `#${target}`, title, "aria-current": String(target === chosen()) },
    el(`i.${toneOf(status)}`, { title: status }), el("span.name", {}, base.replace(/^.*::/, "")),
    rest && el("small.name", {}, rest), member && el("small", {}, member));

  function draw() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matches = [...report.kernels.entries()].filter(([, { name, title, member, status }]) =>
      (only ?? status) === status && words.every((word) => `${name} ${title} ${member ?? ""}`.toLowerCase().includes(word)));
    refill(chips, [...statuses].map(([status, count]) => el(`button.badge.${toneOf(status)}`,
      { "aria-pressed": String(only === status), click: () => ((only = only === status ? null : status), draw()) },
      `${grouped(count)} ${status}`)));
    refill(list,
      report.tables.length > 0 && link("outside", { status: "changed" }, { base: "Outside the kernels" }),
      matches.slice(0, most).map(([number, kernel]) => link(number, kernel, names[number])),
      matches.length > most && el("button.more", { click: () => ((most *= 4), draw()) }, `${grouped(matches.length - most)} more`),
      !matches.length && el("p.caption", {}, "No kernel matches."));
  }
  return { node: el("nav", { "aria-label": "Kernels" }, filter, chips, list), draw };
}
