// The one modal dialog, and the actions that report their failures in it.

import { $, el, whileBusy } from "./dom.js";

export function openDialog(title, ...content) {
  $("dialogTitle").textContent = title;
  $("dialogBody").replaceChildren(...content.filter(Boolean));
  $("dialogFault").textContent = "";
  $("dialog").showModal();
}

export const closeDialog = () => $("dialog").close();

/** Run what a button asks for. */
export function act(button, work) {
  $("dialogFault").textContent = "";
  return whileBusy(button, work).catch((error) => {
    if (!$("dialog").open) openDialog("That did not work");
    $("dialogFault").textContent = error.message;
  });
}

export function actionButton(label, work, properties = {}) {
  const button = el("button", { ...properties, onclick: () => act(button, () => work(button)) }, label);
  return button;
}
