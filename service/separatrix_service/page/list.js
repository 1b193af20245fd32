// The list of studies, which also notices when the service is away.

import { get, unfinished } from "./lib/api.js";
import { $, el } from "./lib/dom.js";
import { count, progress, studyTitle } from "./lib/format.js";
import { coalesced } from "./lib/pace.js";

const PAGE_SIZE = 25;
const POLL_MILLISECONDS = 4000;
const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

let pages = 1;

export const refreshList = coalesced(async () => {
  const studies = [];
  let next = "";
  try {
    for (let page = 0; page < pages && next !== null; page++) {
      const answer = await get(`studies?limit=${PAGE_SIZE}${next && `&cursor=${encodeURIComponent(next)}`}`);
      studies.push(...answer.items);
      next = answer.next;
    }
  } catch {
    $("offline").hidden = false;
    return;
  }
  $("offline").hidden = true;
  $("older").hidden = next === null;
  $("noStudies").hidden = studies.length > 0;
  d3.select($("studies"))
    .selectAll("li")
    .data(studies, (study) => study.id)
    .join((enter) => enter.append(entry))
    .each(describe);
});

/** Bring one entry up to date, sooner than the next poll would. */
export function updateEntry(study) {
  d3.select($("studies"))
    .selectAll("li")
    .filter(({ id }) => id === study.id)
    .datum(study)
    .each(describe);
}

function entry(study) {
  const link = el("a", { href: `#/studies/${study.id}` }, el("span", {}, studyTitle(study)), el("small"));
  link.title = when.format(new Date(study.created));
  return el("li", {}, link);
}

function describe(study) {
  const link = this.firstChild;
  const status = el("span", { className: "status" }, study.status);
  status.dataset.status = study.status;
  link.ariaCurrent = link.hash === location.hash ? "page" : null;
  link.lastChild.replaceChildren(status, ` · ${unfinished(study) ? progress(study) : count(study.trajectories)}`);
}

$("older").onclick = () => {
  pages++;
  refreshList();
};
setInterval(() => document.hidden || refreshList(), POLL_MILLISECONDS);
