// Searches, filters, sorts and pages the table. The address holds the whole view: each control
// changes the address, and `render` draws what that says, so links, Back and reload all work.
// Only one page of rows is in the document at a time, and a row's detail is parsed only once it
// is shown, which keeps it quick at any size.
"use strict";

const PAGE_SIZE = 100;
const MOST_REASONS = 3;
const PLACES = ["account", "region", "vpc"];

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const number = (value) => value.toLocaleString("en");
const fold = (text) => text.normalize("NFKC").toLowerCase();
const words = (text) => text.split(/\s+/).filter(Boolean);

const table = byId("groups");
const search = byId("search");
const bar = document.querySelector(".controls");
const headers = [...table.tHead.rows[0].cells];
const totals = all(".totals button");
const listed = all("tr[data-groups]");
const collator = new Intl.Collator("en", { numeric: true });
const facts = JSON.parse(byId("facts").textContent);
const rows = [...table.tBodies].map((body, position) => ({
  body,
  ...body.dataset,
  id: body.id,
  verdict: body.className,
  marks: words(body.dataset.marks),
  detail: body.querySelector("noscript"),
  facts: facts.rows[position],
}));

// The view

// `open` lists the opened rows, or with `expanded` the closed ones.
const START = {
  q: "", verdict: "", harmless: "", account: "", region: "", vpc: "",
  sort: "", page: "1", open: "", expanded: "",
};
let view, matches, found, printing = false, typing = false;

const pageOf = (id) => String(Math.floor(rows.findIndex((row) => row.id === id) / PAGE_SIZE) + 1);
const alone = (id) => ({ ...START, open: id, page: pageOf(id) });
const isOpen = (row) => words(view.open).includes(row.id) !== Boolean(view.expanded);

function toggled(list, word) {
  const others = words(list).filter((other) => other !== word);
  return (others.length < words(list).length ? others : [...others, word]).join(" ");
}

function fromAddress() {
  const hash = location.hash.slice(1);
  if (hash.startsWith("sg-")) return alone(hash);
  const given = new URLSearchParams(hash);
  return Object.fromEntries(Object.keys(START).map((key) => [key, given.get(key) ?? START[key]]));
}

function address() {
  const differences = (from) => Object.entries(view).filter(([key, value]) => value !== from[key]);
  if (view.open && !differences(alone(view.open)).length) return `#${view.open}`;
  return `#${new URLSearchParams(differences(START))}`;
}

// All the keys of one search make one entry in the history.
function go(changes, isTyping = false) {
  view = { ...view, ...changes };
  render();
  history[isTyping && typing ? "replaceState" : "pushState"](null, "", address());
  typing = isTyping;
}

function narrow(changes, isTyping) {
  go({ ...changes, page: "1" }, isTyping);
  showTopOfTable();
}

// Searching and sorting

let folded;

// For each word, which of the report's texts have it.
function textsWith(term) {
  folded ??= facts.texts.map(fold);
  return folded.map((text) => text.includes(term));
}

// The position of the first fact of a row that has the word, or -1. A label comes before each.
const factWith = (row, has) => row.facts.findIndex((text, at) => at % 2 === 1 && has[text]);

function reasons(row) {
  const positions = new Set(found.map((has) => factWith(row, has)));
  const pairs = [...positions].map((at) => [at - 1, at].map((it) => facts.texts[row.facts[it]]));
  return pairs.filter(([label]) => label).slice(0, MOST_REASONS).map((pair) => pair.join(" "));
}

function sorted(some) {
  const [name, descending] = words(view.sort);
  const column = headers.findIndex((header) => header.dataset.sort === name);
  for (const header of headers) header.removeAttribute("aria-sort");
  if (column < 0) return some;
  headers[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  const key = ({ body }) => {
    const cell = body.rows[0].cells[column];
    return cell.dataset.key ?? (cell.querySelector("button") ?? cell).textContent;
  };
  const keys = new Map(some.map((row) => [row, key(row)]));
  return some.toSorted((a, b) => collator.compare(keys.get(a), keys.get(b)) * (descending ? -1 : 1));
}

// Drawing

function render() {
  found = words(fold(view.q)).map(textsWith);
  const verdicts = words(view.verdict);
  const harmless = (row) => row.marks.includes("harmless");
  const here = rows.filter(
    (row) =>
      PLACES.every((place) => !view[place] || row[place] === view[place]) &&
      found.every((has) => factWith(row, has) >= 0),
  );
  const candidates = view.harmless ? here.filter(harmless) : here;
  matches = sorted(candidates.filter((row) => !verdicts.length || verdicts.includes(row.verdict)));

  // A total ignores the other verdicts that are chosen, so that it says what a click would add.
  for (const button of totals) {
    const total = candidates.filter((row) => row.verdict === button.value).length;
    button.querySelector("b").textContent = number(total);
    button.setAttribute("aria-pressed", verdicts.includes(button.value));
    button.classList.toggle("none", !total);
  }
  byId("harmless").setAttribute("aria-pressed", Boolean(view.harmless));
  byId("harmless").querySelector("b").textContent = number(here.filter(harmless).length);
  if (search.value !== view.q) search.value = view.q;
  for (const place of PLACES) byId(place).value = view[place];
  renderSummary();
  renderRows();
}

function renderSummary() {
  const ids = new Set(matches.map((row) => row.id));
  for (const row of listed) row.hidden = !words(row.dataset.groups).some((id) => ids.has(id));
  for (const section of all("section.list")) {
    section.hidden = !section.querySelector("tr[data-groups]:not([hidden])");
  }
  for (const count of all(".also b")) {
    const { mark, list } = count.dataset;
    const some = mark
      ? matches.filter((row) => row.marks.includes(mark))
      : all(`#${list} tr[data-groups]:not([hidden])`);
    count.textContent = number(some.length);
  }
  const filters = [
    ...PLACES.map((place) => view[place]),
    words(view.verdict).join(" or "),
    view.harmless && "can go today",
    view.q.trim() && `“${view.q.trim()}”`,
  ].filter(Boolean);
  byId("filtered").hidden = !filters.length;
  byId("filtered").firstElementChild.textContent =
    `Showing ${number(matches.length)} of ${number(rows.length)}: ${filters.join(", ")}.`;
  const absent = view.open.startsWith("sg-") && words(view.open).find((id) => pageOf(id) === "0");
  byId("absent").textContent = absent ? `${absent} is not in this report.` : "";
}

function renderRows() {
  const pages = Math.ceil(matches.length / PAGE_SIZE);
  const page = Math.max(1, Math.min(parseInt(view.page) || 1, pages));
  view.page = String(page);
  const first = printing ? 0 : (page - 1) * PAGE_SIZE;
  const shown = printing ? matches : matches.slice(first, first + PAGE_SIZE);
  // Taking a row out of the document would take the keyboard's focus with it.
  const before = [...table.tBodies];
  if (before.length !== shown.length || shown.some((row, at) => row.body !== before[at])) {
    for (const body of before) body.remove();
    for (const row of shown) table.append(row.body);
  }
  shown.forEach(renderRow);
  const last = first + shown.length;
  byId("count").textContent = shown.length
    ? `${number(first + 1)}–${number(last)} of ${number(matches.length)}`
    : "No groups match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === matches.length;
  byId("expand").textContent = view.expanded ? "Collapse all" : "Expand all";
}

function renderRow(row) {
  const { body, detail } = row;
  const open = isOpen(row);
  body.rows[1].hidden = !open;
  body.querySelector("button").setAttribute("aria-expanded", open);
  // This is the template's own markup, in which everyone else's text is escaped.
  if (open && detail.parentNode) detail.outerHTML = detail.textContent;
  for (const old of body.querySelectorAll(".why")) old.remove();
  for (const reason of reasons(row)) {
    const line = Object.assign(document.createElement("small"), { className: "why" });
    line.textContent = reason;
    body.rows[0].cells[0].append(line);
  }
}

// Scrolling

// The bar stays at the top of the window, and whatever is scrolled to must land below it.
function makeRoomForBar() {
  document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 4}px`;
}

function showTopOfTable() {
  makeRoomForBar();
  if (table.getBoundingClientRect().top < bar.getBoundingClientRect().bottom) table.scrollIntoView();
}

function arrive() {
  view = fromAddress();
  typing = false;
  render();
  makeRoomForBar();
  if (byId("absent").textContent) byId("absent").scrollIntoView();
  const id = view.expanded ? null : words(view.open).at(-1);
  const row = matches.find((it) => it.id === id && it.body.isConnected);
  if (!row) return showTopOfTable();
  row.body.scrollIntoView();
  row.body.querySelector("button").focus({ preventScroll: true });
}

// Controls

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

const onClick = (element, action) => element.addEventListener("click", action);

search.addEventListener("input", () => narrow({ q: search.value }, true));
for (const place of PLACES) {
  const select = byId(place);
  const values = [...new Set(rows.map((row) => row[place]))].sort();
  for (const value of values) select.add(new Option(value, value));
  select.hidden = values.length < 2;
  // A VPC is in one account and region, so an earlier choice could only leave nothing to show.
  const others = place === "vpc" ? { account: "", region: "" } : { vpc: "" };
  select.addEventListener("change", () => narrow({ ...others, [place]: select.value }));
}
for (const button of totals) {
  onClick(button, () => narrow({ verdict: toggled(view.verdict, button.value) }));
}
for (const header of headers) {
  const { sort, first } = header.dataset;
  const orders = first === "descending" ? [`${sort} down`, sort] : [sort, `${sort} down`];
  onClick(header, () => narrow({ sort: orders[view.sort === orders[0] ? 1 : 0] }));
}
for (const [id, pages] of [["previous", -1], ["next", 1]]) {
  onClick(byId(id), () => {
    go({ page: String(Number(view.page) + pages) });
    showTopOfTable();
  });
}
onClick(byId("harmless"), () => narrow({ harmless: view.harmless ? "" : "1" }));
onClick(byId("clear"), () => narrow({ ...START, sort: view.sort }));
onClick(byId("expand"), () => go({ expanded: view.expanded ? "" : "1", open: "" }));
onClick(table, ({ target }) => {
  if (target.matches(".command button")) return copy(target);
  const summary = target.closest("#groups > tbody > tr:first-child");
  // Selecting a name to copy it is no click on its row.
  const clicked = target.closest("button") || getSelection().isCollapsed;
  if (summary && clicked && !target.closest("a")) {
    go({ open: toggled(view.open, summary.parentNode.id) });
  }
});
// This link must not replace the view in the address.
for (const link of all("a[href='#gaps']")) {
  onClick(link, (event) => {
    event.preventDefault();
    byId("gaps").scrollIntoView();
  });
}
for (const [event, now] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => {
    printing = now;
    renderRows();
  });
}
addEventListener("hashchange", arrive);
addEventListener("resize", makeRoomForBar);

history.scrollRestoration = "manual";
for (const row of rows) row.body.remove();
table.classList.add("ready");
arrive();
