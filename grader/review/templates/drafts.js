// What is typed and not saved stays in this tab, wherever the marker goes meanwhile.
const form = document.querySelector("form#decision");
const prefix = `draft ${location.pathname.replace(/[^/]*$/, "")} `;
const ownKey = form && prefix + form.dataset.draft;
const draftAt = (key) => JSON.parse(sessionStorage.getItem(key));

function keepDraft(sent = false) {
  const fields = [...new FormData(form)];
  const draft = { fields, sent, address: form.getAttribute("action"), label: form.dataset.label };
  sessionStorage.setItem(ownKey, JSON.stringify(draft));
  document.querySelector("#unsaved").hidden = sent;
}

function restoreDraft({ fields }) {
  for (const field of form.querySelectorAll("input[name], textarea")) {
    const values = fields.filter(([name]) => name === field.name).map(([, value]) => value);
    // A mistake that a regrade has found since was never unticked.
    if ("diagnosed" in field.dataset && !fields.some(([, value]) => value === field.value)) continue;
    if (field.type === "checkbox") field.checked = values.includes(field.value);
    else if (values.length && field.name !== "diagnosed") field.value = values[0];
  }
}

function listOtherDrafts() {
  const strip = document.querySelector("#drafts");
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(prefix) && key !== ownKey);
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

const confirmed = document.querySelector("#saved");
if (confirmed && draftAt(prefix + confirmed.dataset.draft)?.sent) {
  sessionStorage.removeItem(prefix + confirmed.dataset.draft);
}
listOtherDrafts();
if (form) {
  const returned = "returned" in form.dataset;
  if (!returned && draftAt(ownKey)) restoreDraft(draftAt(ownKey));
  // Back and reload then ask for this page anew, rather than for the form to be sent again.
  if (returned) history.replaceState(null, "", location.href);
  if (returned || draftAt(ownKey)) keepDraft();
  form.addEventListener("input", () => keepDraft());
  form.addEventListener("submit", () => keepDraft(true));
  document.querySelector("#keep")?.addEventListener("click", () => sessionStorage.removeItem(ownKey));
  document.querySelector("#discard").addEventListener("click", () => {
    sessionStorage.removeItem(ownKey);
    location.replace(form.getAttribute("action"));
  });
}
