// The API key. It is kept for this tab alone, and leaves it only in the Authorization header.

import { $ } from "./dom.js";

const ITEM = "separatrix-key";
let asking = null;

export const apiKey = () => sessionStorage.getItem(ITEM);

/** Ask for the key. Requests that are refused together share one question. */
export function askForKey() {
  return (asking ??= new Promise((resolve) => {
    $("keyWrong").hidden = !apiKey();
    $("keyDialog").onclose = () => {
      const key = $("keyInput").value.trim();
      if (!key || !$("keyInput").validity.valid) return $("keyDialog").showModal();
      sessionStorage.setItem(ITEM, key);
      $("keyInput").value = "";
      $("forgetKey").hidden = false;
      asking = null;
      resolve();
    };
    $("keyDialog").showModal();
  }));
}

$("forgetKey").hidden = !apiKey();
$("forgetKey").onclick = () => {
  sessionStorage.removeItem(ITEM);
  location.reload();
};
