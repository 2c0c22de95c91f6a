// Elements are only ever made here. A string becomes a text node, so nothing in a report is parsed as markup.

const WORD_BYTES = 16;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== undefined && value !== null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

// `tag` may name classes too, as in "span.badge.proved".
function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || null, ...attributes }, children);
}

function svg(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  return fill(node, { class: classes.join(" ") || null, ...attributes }, children);
}

function refill(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const TONES = {
  bad: ["failed", "violated", "removed"],
  warn: ["unknown", "refused", "warned"],
  good: ["proved", "passed", "written", "added"],
  info: ["tested", "changed", "rewritten", "measured", "emulated", "sampled"],
};
const toneOf = (status) => Object.keys(TONES).find((tone) => TONES[tone].includes(status)) ?? "quiet";
const badge = (status) => el(`span.badge.${toneOf(status)}`, {}, status);

const hex = (offset) => offset.toString(16).padStart(4, "0");
const grouped = (number) => number.toLocaleString("en-US");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const greatest = (numbers) => numbers.reduce((most, number) => Math.max(most, number ?? 0), 0);
const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

// Reasons quote instructions between backquotes.
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));
