// One kernel's code: the pressure chart, the graph and the listing, each following the others.

const SIDE_NAMES = ["before", "after"];

// A row holds an instruction's index on each side. `findings` mark those of the last side.
function modelOf({ sides, rows: given }, findings) {
  const rows = given
    ? given.map(([a, b, kind = "same", ...notes]) => ({ at: [a, b], kind, notes }))
    : sides[0].text.map((_, index) => ({ at: [index], kind: "same", notes: [] }));
  const rowOf = sides.map((_, which) => rows.flatMap((row, at) => (row.at[which] === null ? [] : [at])));
  const { text, heat } = sides.at(-1);
  for (const { contract, verdict, places } of findings.filter(isFailure)) {
    for (const place of places.filter(({ offset, text: expected }) => text[offset / WORD_BYTES] === expected)) {
      const row = rows[rowOf.at(-1)[place.offset / WORD_BYTES]];
      row.faults = [...(row.faults ?? []), `${contract} is ${verdict}`];
    }
  }
  if (heat) {
    const most = greatest(heat) || 1, total = heat.reduce((sum, each) => sum + each, 0) || 1;
    rows.forEach((row, at) => Object.assign(row, { heat: (heat[at] ?? 0) / most, share: (heat[at] ?? 0) / total }));
  }
  return { sides, rows, rowOf };
}

function detailOf({ sides, rows }, at) {
  const { at: indices, faults } = rows[at];
  return indices.map((index, which) => {
    const side = sides[which];
    return el("div", {}, index !== null && [
      el("span.offset", {}, hex(index * WORD_BYTES)), el("code", {}, side.text[index]),
      el("span.source", {}, [side.controls[side.control[index]], side.remarks?.[index], ...(faults ?? [])].filter(Boolean).join("  ·  ")),
    ]);
  });
}

const toggle = (label, change) =>
  el("label", {}, el("input", { type: "checkbox", checked: "", change: (event) => change(event.target.checked) }), label);

function explorerView(data, findings) {
  const model = modelOf(data, findings), { sides, rows } = model;
  const goTo = (at) => listing.goTo(at), pressure = pressureView(model, goTo);
  const detail = el("div.detail", {}, el("span.source", {}, CONTROL_KEY)), graphPane = el("div.flow");
  let graph, graphSide;

  const listing = listingView(model, {
    onScroll(first, last, focus) {
      pressure.frame(first, last);
      graph.mark(rows[focus].at[graphSide]);
    },
    onSelect: (at) => refill(detail, detailOf(model, at)),
  });

  function showGraph(which) {
    [graph, graphSide] = [graphView(model, which, goTo), which];
    const choices = sides.length > 1 && sides.map((_, each) =>
      el("button", { "aria-pressed": String(each === which), click: () => showGraph(each) }, SIDE_NAMES[each]));
    refill(graphPane, el("div.head", {}, counted(sides[which].blocks?.length ?? 0, "block"), el("span", {}, choices)), graph.node);
  }

  // The next row that passes the test and whose neighbour before does not, round the end if need be.
  function step(test, way, isRun) {
    const from = listing.selected() < 0 && way < 0 ? 0 : listing.selected();
    for (let distance = 1; distance <= rows.length; distance++) {
      const at = (from + way * distance + rows.length) % rows.length;
      if (test(rows[at]) && !(isRun && at && test(rows[at - 1]))) return goTo(at);
    }
  }
  const hasEdits = rows.some((row) => row.kind !== "same" && row.kind !== "control");
  const isNotable = (row) => Boolean(row.faults) || (row.kind !== "same" && !(hasEdits && row.kind === "control"));
  const notable = sides.length > 1 ? "change" : "finding";
  const search = el("input", { type: "search", placeholder: "Find text or an offset", "aria-label": "Find an instruction",
    keydown(event) {
      const wanted = search.value.trim().toLowerCase();
      const holds = (row) => row.at.some((index, which) => index !== null &&
        (sides[which].text[index].toLowerCase().includes(wanted) || index * WORD_BYTES === Number(`0x${wanted.replace(/^0x/, "")}`)));
      if (event.key === "Enter" && wanted) step(holds, event.shiftKey ? -1 : 1, false);
    } });
  const fold = (isFolded) => listing.fold((row) => !isFolded || row.kind !== "same" || row.faults);
  const tools = el("div.tools", {},
    rows.some(isNotable) && [
      el("button", { click: () => step(isNotable, -1, sides.length > 1), "data-key": "p", title: "p" }, "↑ Previous"),
      el("button", { click: () => step(isNotable, 1, sides.length > 1), "data-key": "n", title: "n" }, `↓ Next ${notable}`)],
    sides.length > 1 && toggle("Fold equal code", fold),
    toggle("Control codes", (isOn) => node.classList.toggle("no-controls", !isOn)),
    toggle("Graph", (isOn) => node.classList.toggle("no-graph", !isOn)),
    search);
  const node = el("div.card.explorer", {}, pressure.node, tools, el("div.panes", {}, graphPane, listing.node), detail);
  node.style.setProperty("--whole", `${(rows.length + 4) * LINE}px`);
  showGraph(sides.length - 1);
  fold(sides.length > 1);
  return {
    node,
    textAt: (offset) => sides.at(-1).text[offset / WORD_BYTES] ?? "",
    reveal(offset) {
      node.scrollIntoView({ block: "nearest" });
      goTo(model.rowOf.at(-1)[offset / WORD_BYTES] ?? 0);
    },
    start() {
      const hottest = rows.findIndex((row) => row.heat === 1);
      const first = Math.max(rows.findIndex((row) => row.faults), hottest);
      if (first >= 0) goTo(first);
    },
  };
}
