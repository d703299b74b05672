import { refine } from "./live.js";

// A form's data-refine names the fields that the rest of the page depends on.
const refiners = (form) => form?.dataset.refine?.split(" ") ?? [];

function refineBy(form) {
  const values = new FormData(form);
  refine(refiners(form).map((name) => [name, values.getAll(name)]));
}

document.addEventListener("input", ({ target: field }) => {
  if (refiners(field.form).includes(field.name)) refineBy(field.form);
});

// A form or a button with data-confirm asks first. data-confirm-path takes its place if the field "path" is filled in.
const dialog = document.getElementById("confirm");
let confirmed;
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const path = form.elements.path?.value.trim();
  const question = path ? form.dataset.confirmPath.replace("PATH", () => path) : (submitter?.dataset.confirm ?? form.dataset.confirm);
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
    const { form } = target;
    target.parentElement.remove();
    refineBy(form);
  }
});
document.addEventListener("focusin", ({ target }) => closeMenus(target));
document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape") return;
  target.closest(".more")?.querySelector("summary").focus();
  closeMenus(null);
});
