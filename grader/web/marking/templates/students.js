// The overview's table of students: search, and sort by a column.
const students = document.querySelector("#students tbody");
const search = document.querySelector("#search");
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const matching = () => [...students.rows].filter((row) => !row.hidden);

function filterStudents() {
  const words = plain(search.value).split(/[\s,]+/);
  for (const row of students.rows) {
    const text = plain(row.textContent);
    row.hidden = !words.every((word) => text.includes(word));
  }
  const found = `${matching().length} of ${students.rows.length}`;
  document.querySelector("#found").textContent = search.value ? found : "";
}

function sortStudents(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const each of heading.parentElement.cells) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[heading.cellIndex].textContent.trim();
  const order = heading.matches(".n") ? (a, b) => a - b : new Intl.Collator([], { numeric: true }).compare;
  // Those without a value come last either way.
  const rows = [...students.rows].sort((a, b) => !text(a) - !text(b) || sign * order(text(a), text(b)));
  students.append(...rows);
}

search.addEventListener("input", filterStudents);
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.isComposing) matching()[0]?.querySelector("a").click();
});
addEventListener("pageshow", filterStudents);
for (const button of document.querySelectorAll("#students th button")) {
  button.addEventListener("click", () => sortStudents(button.parentElement));
}
