// Searches, sorts and pages the table. Only one page of rows is in the document at a time,
// and a row's detail is parsed only once it is shown, which keeps it quick at any size.
"use strict";

const PAGE_SIZE = 100;
const HELD_BY = 3;
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'" };

const byId = (id) => document.getElementById(id);
const table = byId("groups");
const search = byId("search");
const headers = [...table.tHead.rows[0].cells];
const totals = [...document.querySelectorAll(".totals button")];
const collator = new Intl.Collator("en", { numeric: true });
const rows = [...table.tBodies].map((body) => ({ body, detail: body.querySelector("noscript") }));

let matches = rows;
let page = 0;

const pressed = (button) => button.getAttribute("aria-pressed") === "true";
const isOpen = (body) => !body.rows[1].hidden;
const onPage = () => matches.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
const number = (value) => value.toLocaleString("en");

function setOpen(body, open) {
  body.rows[1].hidden = !open;
  body.querySelector("button").setAttribute("aria-expanded", open);
}

function searchable({ body, detail }) {
  const text = detail.textContent.replace(/<[^>]*>/g, " ").replace(/&#?\w+;/g, (e) => ENTITIES[e]);
  return `${body.rows[0].textContent} ${text}`.toLowerCase();
}

function unfold(shown) {
  for (const { body, detail } of shown) {
    // This is the template's own markup, in which everyone else's text is escaped.
    if (isOpen(body) && detail.parentNode) detail.outerHTML = detail.textContent;
  }
  byId("expand").textContent = shown.some((row) => isOpen(row.body))
    ? "Collapse all"
    : "Expand all";
}

function show(shown = onPage(), first = page * PAGE_SIZE) {
  table.replaceChildren(table.tHead);
  for (const row of shown) table.append(row.body);
  const last = first + shown.length;
  const filtered = matches.length < rows.length ? ` (filtered from ${number(rows.length)})` : "";
  byId("count").textContent = shown.length
    ? `${number(first + 1)}–${number(last)} of ${number(matches.length)}${filtered}`
    : "No groups match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === matches.length;
  unfold(shown);
}

function filter() {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const verdicts = totals.filter(pressed).map((button) => button.value);
  const has = (row, term) => (row.text ??= searchable(row)).includes(term);
  matches = rows.filter(
    (row) =>
      (!verdicts.length || verdicts.includes(row.body.className)) &&
      terms.every((term) => has(row, term)),
  );
  page = 0;
  show();
}

function sortBy(column) {
  const current = headers[column].getAttribute("aria-sort");
  // A first click on the holders asks for the most held.
  const descending = current ? current === "ascending" : column === HELD_BY;
  for (const header of headers) header.removeAttribute("aria-sort");
  headers[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  for (const row of rows) {
    const cell = row.body.rows[0].cells[column];
    row.key = cell.dataset.key ?? cell.textContent;
  }
  rows.sort((a, b) => collator.compare(a.key, b.key) * (descending ? -1 : 1));
  filter();
}

// A link may name a group that is on another page, or filtered out.
function reveal(id) {
  const position = rows.findIndex((row) => row.body.id === id);
  if (position < 0) return;
  search.value = "";
  for (const button of totals) button.setAttribute("aria-pressed", false);
  matches = rows;
  page = Math.floor(position / PAGE_SIZE);
  const { body } = rows[position];
  setOpen(body, true);
  show();
  body.scrollIntoView({ block: "center" });
  body.querySelector("button").focus();
}

function turn(pages) {
  page += pages;
  show();
  byId("groups-title").scrollIntoView();
}

search.addEventListener("input", filter);
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
byId("expand").addEventListener("click", () => {
  const open = !onPage().some((row) => isOpen(row.body));
  for (const row of matches) setOpen(row.body, open);
  unfold(onPage());
});
headers.forEach((header, column) => header.addEventListener("click", () => sortBy(column)));
for (const button of totals) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", !pressed(button));
    filter();
  });
}
table.addEventListener("click", (event) => {
  const summary = event.target.closest("tbody > tr:first-child");
  // Selecting an id to copy it is no click on its row.
  if (summary && (event.target.closest("button") || getSelection().isCollapsed)) {
    setOpen(summary.parentNode, !isOpen(summary.parentNode));
    unfold(onPage());
  }
});
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#sg-']");
  if (link) reveal(link.hash.slice(1));
});
addEventListener("beforeprint", () => show(matches, 0));
addEventListener("afterprint", () => show());

show();
table.classList.add("ready");
reveal(location.hash.slice(1));
