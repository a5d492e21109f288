// A control with data-key="x" is worked by that key. Students' HTML cannot have the attribute.
document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey) return;
  const target = event.target;
  const modified = event.ctrlKey || event.metaKey;
  // A mark holds no letters, so the keys still work from its field.
  const typing = target.matches("textarea, select, input:not(.score, [type=checkbox])");
  if (event.key === "Escape") return target.blur();
  if (event.key === "Enter" && form) {
    if (!modified && target.matches("textarea, a, button, summary")) return;
    event.preventDefault();
    if (event.repeat) return;
    if (target.name === "new-text" && !modified) form.elements["new-points"].focus();
    else if (target.name === "new-points" && !modified) save(form.querySelector("#add"));
    else save();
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
  // "1/2" must be refused as a mark, and not be read as a 1 and a key.
  if (!control || (target.matches("input.score") && !/^[a-z]$/i.test(event.key))) return;
  event.preventDefault();
  // A key held down may page through students, but decides nothing.
  if (event.repeat && !control.matches("a")) return;
  if (control.matches("textarea, select, input:not([type=checkbox])")) control.focus();
  else control.click();
});
