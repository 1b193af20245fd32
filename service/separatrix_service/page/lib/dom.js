// Building the page. Strings only ever become text nodes, and the Content-Security-Policy refuses markup.

export const $ = (id) => document.getElementById(id);

/** An element with the given properties and children. */
export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

/** The descendants that have ids. Late answers to a view that has gone then write to its own elements alone. */
export const parts = (root) => Object.fromEntries([...root.querySelectorAll("[id]")].map((each) => [each.id, each]));

/** A list of [term, ...description]; entries that are false are left out. */
export const facts = (...entries) =>
  el("dl", {}, ...entries.filter(Boolean).flatMap(([term, ...rest]) => [el("dt", {}, term), el("dd", {}, ...rest)]));

export const tableRow = (cells, tag = "td") => el("tr", {}, ...cells.map((cell) => el(tag, {}, ...[cell].flat())));

/** Run `work` with the element marked as busy, unless it already is. Disabling it would lose the keyboard's place. */
export async function whileBusy(element, work) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await work();
  } finally {
    element.ariaBusy = "false";
  }
}
