// A student's page: the mark that the items come to, earlier comments, and the claim.
const RENEW_MS = 20_000;
const AWAY_MS = 15 * 60_000;
const firstScore = form?.querySelector("input.score");
const rubric = document.querySelector("#items");

function save(button = form.querySelector("#save")) {
  if (button) form.requestSubmit(button);
}

// Only a preview: the server works out the mark that is stored.
function showTotal() {
  const boxes = [...rubric.querySelectorAll("[name=item]")];
  const ticked = boxes.filter((box) => box.checked);
  const start = ticked.some((box) => "fromZero" in box.dataset) ? 0 : +rubric.dataset.start;
  const sum = ticked.reduce((total, box) => total + +box.dataset.points, start);
  const byItems = +Math.min(Math.max(sum, 0), +rubric.dataset.points).toFixed(4);
  const known = rubric.dataset.standing || ticked.some((box) => !("diagnosed" in box.dataset));
  const untouched = boxes.every((box) => box.checked === "diagnosed" in box.dataset);
  firstScore.placeholder = !known ? "" : untouched ? +rubric.dataset.standing : byItems;
  const total = document.querySelector("#total");
  if (total) total.textContent = firstScore.value || firstScore.placeholder;
}

if (rubric) {
  rubric.addEventListener("input", (event) => {
    // A mark from an earlier save gives way to the items. One that was just typed does not.
    if (event.target.name === "item" && firstScore.value === firstScore.dataset.stored) {
      firstScore.value = "";
    }
  });
  form.addEventListener("input", showTotal);
  showTotal();
  document.querySelector("#full")?.addEventListener("click", () => {
    for (const box of rubric.querySelectorAll("[name=item]")) box.checked = "diagnosed" in box.dataset;
    firstScore.value = +rubric.dataset.points;
    save();
  });
}

// Arrow keys change a closed list at once, so each choice replaces the one before it.
const earlier = document.querySelector("#earlier");
let ownWords = null;
earlier?.addEventListener("input", () => {
  const comment = form.elements.comment;
  ownWords ??= comment.value.trim();
  comment.value = [ownWords, earlier.value].filter(Boolean).join("\n");
});
earlier?.addEventListener("blur", () => {
  ownWords = null;
  earlier.value = "";
});

for (const box of document.querySelectorAll("details[data-remember]")) {
  const key = `open ${box.id} ${form.dataset.label}`;
  box.open = JSON.parse(sessionStorage.getItem(key)) ?? box.open;
  box.addEventListener("toggle", () => sessionStorage.setItem(key, box.open));
}

const holder = document.querySelector("#holder");
if (holder) {
  const body = new URLSearchParams({ csrf_token: document.querySelector("[name=csrf_token]")?.value ?? "" });
  let lastSeen = Date.now();
  const renew = async () => {
    if (Date.now() - lastSeen > AWAY_MS) return;
    const reply = await fetch(holder.dataset.claim, { method: "POST", body }).catch(() => null);
    if (!reply?.ok) return;
    const name = (await reply.json()).holder;
    holder.hidden = name === null;
    holder.querySelector("bdi").textContent = name;
  };
  for (const kind of ["keydown", "pointermove", "scroll"]) {
    addEventListener(kind, () => (lastSeen = Date.now()), { passive: true });
  }
  setInterval(renew, RENEW_MS);
  addEventListener("pageshow", (event) => event.persisted && renew());
  addEventListener("pagehide", () => navigator.sendBeacon(`${holder.dataset.claim}&leave=1`, body));
  document.querySelector(".refusal")?.focus();
}
