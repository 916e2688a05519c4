// A cell's details, which open over the page when its address is followed.
const dialog = byId("cell");
const cells = new Map(Object.entries(details.cells));

function pairs(entries) {
  const rows = entries.filter(([, value]) => value);
  return html("dl", { class: "lines" }, rows.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}
const tallied = (counts = {}) =>
  Object.entries(counts).map(([name, number]) => `${name} (${count(number)})`).join(", ");

function measures(cell) {
  const share = cell.worst_score ?? 0;
  const ofAllowed = share > 1 ? `${rounded(share)}×` : `${Math.round(100 * share)}%`;
  const tile = (figure, text) => html("div", {}, html("b", {}, figure), text);
  return html(
    "div",
    { class: "tiles" },
    tile(count(cell.cases), "cases"),
    tile(count(cell.elements), `elements judged, ${count(cell.unjudged)} unjudged`),
    (cell.ulp_histogram || cell.sweep) && tile(`${rounded(cell.worst_ulp)} ULP`, "worst error"),
    cell.ulp_histogram && tile(ofAllowed, "of what is allowed, at worst"),
  );
}

function copiedFindings(name) {
  const groups = all("main [data-cell]").filter((group) => group.dataset.cell === name);
  return groups.flatMap((group) =>
    [...group.children].map((finding) => Object.assign(finding.cloneNode(true), { open: true, hidden: false })),
  );
}

function openCell(name) {
  const [cell, place] = [cells.get(name), byId(name)];
  const siblings = all("a.cell", place.closest("tr")).map((link) =>
    html(
      "a",
      { href: link.hash, class: `badge ${link.classList[1]}`, "aria-current": link === place },
      html("i", {}, link.firstChild.textContent),
      link.parentNode.dataset.dtype,
    ),
  );
  const findings = copiedFindings(name);
  const content = html(
    "div",
    {},
    html(
      "header",
      {},
      html("h2", { id: "heading" }, `${cell.op} ${cell.dtype}`),
      html("span", { class: `badge ${place.classList[1]}` }, [...place.children].map((part) => part.cloneNode(true))),
      html("form", { method: "dialog" }, html("button", { autofocus: "" }, "Close")),
    ),
    html("p", { class: "siblings" }, siblings),
    cell.reason && (cell.cases || !findings.length) && html("p", { class: "note" }, cell.reason),
    (cell.cases || cell.unjudged) && measures(cell),
    findings,
    cell.ulp_histogram && histogram(cell.ulp_histogram),
    cell.error_by_input && errorByInput(cell.error_by_input),
    cell.sizes && sizesCovered(cell.sizes),
    pairs([
      ["family", cell.family],
      ["sweep", cell.sweep?.join(" ")],
      ["layouts", tallied(cell.layouts)],
      ["data formats", tallied(cell.data_formats)],
      ...(cell.declared ?? []).map((parts) => ["declared", parts.filter(Boolean).join(". ")]),
      ["refused", tallied(cell.refused)],
      ["time", cell.seconds && `${cell.seconds} s`],
    ]),
  );
  dialog.replaceChildren(content);
  drawMaps(dialog);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function cellAt(hash) {
  const name = new URLSearchParams(`name=${hash.slice(1)}`).get("name");
  return cells.has(name) ? name : null;
}

function follow() {
  const name = cellAt(location.hash);
  if (name) openCell(name);
  else dialog.close();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // the browser keeps its clipboard from this page
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (event.target === dialog) dialog.close();
  else if (event.target.matches(".copy")) copy(event.target);
  else if (link && cellAt(link.hash) && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault(); // the page stays where it is
    history.pushState(null, "", link.hash);
    follow();
  }
});
dialog.addEventListener("close", () => {
  if (!dialog.open && cellAt(location.hash)) history.replaceState(null, "", location.href.split("#")[0]);
});
document.addEventListener("toggle", (event) => event.target.open && drawMaps(event.target), true);
addEventListener("hashchange", follow);
addEventListener("beforeprint", () => {
  const closed = all("details:not([open], [hidden])");
  for (const each of closed) each.open = true;
  drawMaps(document);
  addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
});
all("details[open]").forEach(drawMaps);
follow();
