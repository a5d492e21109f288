// A control with data-key="x" is worked by that key. Students' HTML cannot have the attribute.
const form = document.querySelector("form#decision");
const firstScore = form?.querySelector("input.score");
const save = () => form.requestSubmit(form.querySelector("#save"));

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey) return;
  const target = event.target;
  const modified = event.ctrlKey || event.metaKey;
  // A mark holds no letters, so the keys still work from its field.
  const typing = target.matches("textarea");
  if (event.key === "Escape") return target.blur();
  if (event.key === "Enter" && form) {
    if (!modified && target.matches("textarea, a, button, summary")) return;
    event.preventDefault();
    if (!event.repeat) save();
    return;
  }
  if (typing || modified) return;
  if (firstScore && /^[\d.]$/.test(event.key) && !target.matches("input.score")) {
    firstScore.focus();
    firstScore.select();
    return;
  }
  const control = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === event.key,
  );
  if (!control) return;
  event.preventDefault();
  // A key held down may page through students, but decides nothing.
  if (event.repeat && !control.matches("a")) return;
  if (control.matches("textarea")) control.focus();
  else control.click();
});

document.querySelector("#full")?.addEventListener("click", (event) => {
  firstScore.value = event.currentTarget.dataset.points;
  save();
});
