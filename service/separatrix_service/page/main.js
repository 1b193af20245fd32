// Which view is shown: #/studies/ID is a study, and anything else is the form for a new one.

import { showComposer } from "./compose/composer.js";
import { $ } from "./lib/dom.js";
import { refreshList } from "./list.js";
import { showStudy } from "./study/study.js";

let leaving = new AbortController();

function route() {
  leaving.abort();
  leaving = new AbortController();
  const id = location.hash.match(/^#\/studies\/([\w-]+)$/)?.[1];
  $("dialog").close();
  $("composer").hidden = Boolean(id);
  $("stage").replaceChildren();
  document.title = "Separatrix";
  if (id) showStudy(id, leaving.signal);
  else showComposer();
  refreshList();
}

$("skip").onclick = () => document.querySelector("main").focus();
addEventListener("hashchange", () => {
  route();
  if (!document.activeElement.closest("nav")) document.querySelector("main").focus({ preventScroll: true });
});
route();
