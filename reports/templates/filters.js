// Search and filters, for the matrix and for the findings below it.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const operatorRows = all(".matrix tr[data-op]");

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [status, family, dtype] = ["status", "family", "dtype"].map((id) => byId(id).value);
  const hasStatus = (node) => !status || node.dataset.tags.split(" ").includes(status);
  const withAbsent = byId("absent").checked || words.length > 0 || status === "unsupported";
  const matching = new Set();
  let [cells, absent] = [0, 0];
  for (const row of operatorRows) {
    const { op, only } = row.dataset;
    const rowFamily = row.parentNode.dataset.family;
    const found = all("td[data-tags]", row).filter((cell) => {
      const cellDtype = cell.dataset.dtype ?? only;
      const text = `${op} ${rowFamily} ${cellDtype}`.toLowerCase();
      const matches =
        hasStatus(cell) &&
        (!family || family === rowFamily) &&
        (!dtype || dtype === cellDtype) &&
        words.every((word) => text.includes(word));
      cell.classList.toggle("dimmed", !matches);
      return matches;
    });
    const leftOut = "absent" in row.dataset && !withAbsent;
    row.hidden = !found.length || leftOut;
    absent += leftOut && found.length > 0;
    cells += row.hidden ? 0 : found.length;
    for (const cell of found) matching.add(cell.firstChild.id);
  }
  for (const body of all(".matrix tbody")) {
    body.hidden = !body.querySelector("tr[data-op]:not([hidden])");
  }
  for (const group of all(".trouble")) {
    for (const finding of group.children) {
      finding.hidden = !matching.has(group.dataset.cell) || !hasStatus(finding);
    }
  }
  const shown = cells ? `${cells.toLocaleString("en")} cell${cells > 1 ? "s" : ""}` : "No cell matches";
  byId("shown").value = shown + (absent ? `; ${absent} more rows have no kernel` : "");
}

byId("absent").checked = operatorRows.every((row) => "absent" in row.dataset);
byId("absent").parentNode.hidden = !operatorRows.some((row) => "absent" in row.dataset);
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("reset", () => setTimeout(applyFilters));
byId("filters").addEventListener("submit", (event) => event.preventDefault());
for (const count of all("[data-filter]")) {
  count.addEventListener("click", () => {
    byId("status").value = count.dataset.filter;
    applyFilters();
  });
}
applyFilters();
