// Put each of a refusal's messages at its field.

import { $, el } from "../lib/dom.js";

const form = $("form");
const CONTROLS = "input, select, textarea";

export function clearFaults() {
  for (const fault of form.querySelectorAll(".fault")) fault.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

/** The part of the form whose name is the longest start of `field`. The footer's name is empty, so it takes the rest. */
function placeOf(field) {
  const places = [...form.querySelectorAll("[data-field]:not([hidden])")].flatMap((element) =>
    (element.matches(".row") ? [element.dataset.field] : element.dataset.field.split(" ")).map((name) => ({
      element,
      name,
    })),
  );
  const holds = ({ name }) => !name || (field.startsWith(name) && /^($|[.[ ])/.test(field.slice(name.length)));
  return d3.greatest(places.filter(holds), ({ name }) => name.length);
}

/** The last field on a field's line. A message would be cramped under a narrow field alone. */
function endOfLine(field) {
  const next = field.nextElementSibling;
  return next?.offsetLeft > field.offsetLeft ? endOfLine(next) : field;
}

/** Show the faults, and give the first control at fault. */
export function showFaults(problem) {
  clearFaults();
  const faults = problem.faults ?? [{ field: "", message: problem.message }];
  const blamed = faults.map(({ field, message }, index) => {
    const { element, name } = placeOf(field);
    element.closest("details")?.setAttribute("open", "");
    const rest = field.slice(name.length).replace(/^\./, "").trim();
    const named = rest.match(/^(coordinate|bounds)/) ?? message.match(/`(bounds)`/);
    const key = element.matches(".exit") ? "region" : (named?.[1] ?? "value");
    const control = element.matches(".row")
      ? element.querySelector(`[data-key=${key}]`)
      : element.querySelector(CONTROLS);
    const fault = el("p", { className: "fault", id: `fault${index}`, role: "alert" }, rest && `${rest}: `, message);
    if (element.matches("label")) endOfLine(element).after(fault);
    else element.append(fault);
    control?.setAttribute("aria-invalid", true);
    control?.setAttribute("aria-describedby", fault.id);
    return control;
  });
  return blamed[0];
}
