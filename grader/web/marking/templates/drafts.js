// What is typed and not saved stays in this tab, wherever the marker goes meanwhile.
const form = document.querySelector("form#decision");
const prefix = `draft ${location.pathname.replace(/[^/]*$/, "")} `;
const drafted = [...document.querySelectorAll("form[data-draft]")];
const keyOf = (own) => prefix + own.dataset.draft;
const draftAt = (key) => JSON.parse(sessionStorage.getItem(key));

function keepDraft(own, sent = false) {
  const fields = [...new FormData(own)];
  const draft = { fields, sent, address: own.getAttribute("action"), label: own.dataset.label };
  sessionStorage.setItem(keyOf(own), JSON.stringify(draft));
  own.querySelector(".unsaved").hidden = sent;
}

function restoreDraft(own, { fields }) {
  for (const field of own.querySelectorAll("input[name]:not([data-fresh]), textarea")) {
    const values = fields.filter(([name]) => name === field.name).map(([, value]) => value);
    // A mistake that a regrade has found since was never unticked.
    if ("diagnosed" in field.dataset && !fields.some(([, value]) => value === field.value)) continue;
    if (field.type === "checkbox") field.checked = values.includes(field.value);
    else if (values.length && field.name !== "diagnosed") field.value = values[0];
  }
}

function forgetSavedDraft() {
  const saved = document.querySelector("#saved, #edited");
  const key = saved && keyOf(saved);
  if (saved && draftAt(key)?.sent) sessionStorage.removeItem(key);
}

function listOtherDrafts() {
  const strip = document.querySelector("#drafts");
  const here = drafted.map(keyOf);
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(prefix) && !here.includes(key));
  strip.hidden = !keys.length;
  strip.append("Typed and not saved: ");
  for (const draft of keys.map(draftAt)) {
    const link = document.createElement("a");
    const address = new URL(draft.address, location);
    address.searchParams.set("names", strip.dataset.names);
    link.href = address;
    link.textContent = draft.label;
    strip.append(link, " ");
  }
}

function watch(own) {
  const key = keyOf(own);
  const returned = "returned" in own.dataset;
  if (!returned && draftAt(key)) restoreDraft(own, draftAt(key));
  // Back and reload then ask for this page anew, rather than for the form to be sent again.
  if (returned) history.replaceState(null, "", location.href);
  if (returned || draftAt(key)) keepDraft(own);
  own.addEventListener("input", () => keepDraft(own));
  own.addEventListener("submit", (event) => {
    if (!event.submitter?.matches("[data-saves-no-fields]")) keepDraft(own, true);
  });
  own.querySelector("#keep")?.addEventListener("click", () => sessionStorage.removeItem(key));
  own.querySelector(".discard").addEventListener("click", () => {
    sessionStorage.removeItem(key);
    location.replace(own.getAttribute("action"));
  });
}

forgetSavedDraft();
listOtherDrafts();
drafted.forEach(watch);
