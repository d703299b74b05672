import { refine } from "./live.js";

// A form's data-refine names the fields that the rest of the page depends on.
document.addEventListener("input", ({ target: field }) => {
  const names = field.form?.dataset.refine?.split(" ");
  if (!names?.includes(field.name)) return;
  const values = new FormData(field.form);
  refine(names.map((name) => [name, values.get(name)]));
});

// A form or a button with data-confirm asks first.
const dialog = document.getElementById("confirm");
let confirmed;
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (!question || confirmed === form) return;
  event.preventDefault();
  document.getElementById("confirm-text").textContent = question;
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue !== "yes" || !form.isConnected) return;
    confirmed = form;
    form.requestSubmit(submitter);
    confirmed = undefined;
  };
  dialog.showModal();
});

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".more[open]")) {
    if (!menu.contains(except) && !dialog.open) menu.open = false;
  }
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target);
  if (target.matches("[data-add]")) {
    const template = target.parentElement.querySelector("template");
    const row = template.content.firstElementChild.cloneNode(true);
    template.before(row);
    row.querySelector("input").focus();
  } else if (target.matches("[data-remove]")) {
    target.closest("fieldset").querySelector("[data-add]").focus();
    target.parentElement.remove();
  }
});
document.addEventListener("focusin", ({ target }) => closeMenus(target));
document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape") return;
  target.closest(".more")?.querySelector("summary").focus();
  closeMenus(null);
});
