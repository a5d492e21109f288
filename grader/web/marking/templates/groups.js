// What is typed for one group stays in this tab while another is saved.
for (const card of document.querySelectorAll("form.group")) {
  const key = `typed ${location.pathname} ${card.id}`;
  const { reason, score } = card.elements;
  const typed = JSON.parse(sessionStorage.getItem(key));
  if (typed) [reason.value, score.value] = typed;
  card.addEventListener("input", () => {
    sessionStorage.setItem(key, JSON.stringify([reason.value, score.value]));
  });
  card.addEventListener("submit", (event) => {
    if (event.submitter?.value !== "members") sessionStorage.removeItem(key);
  });
}
