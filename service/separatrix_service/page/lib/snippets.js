// A study's request as code to paste. The key is read from the environment, so the code is safe to share.

import { actionButton, openDialog } from "./dialog.js";
import { el } from "./dom.js";
import { apiKey } from "./key.js";

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** A value in JSON or in Python, which differ only in three words: a JSON string is a Python string too. */
function literal(value, words = {}) {
  if (Array.isArray(value)) return `[${value.map((each) => literal(each, words)).join(", ")}]`;
  if (value?.constructor === Object) return `{${members(value, words).join(", ")}}`;
  return words[JSON.stringify(value)] ?? JSON.stringify(value);
}

const members = (object, words) =>
  Object.entries(object)
    .filter(([, value]) => value !== null && value !== undefined)
    .map(([name, value]) => `${JSON.stringify(name)}: ${literal(value, words)}`);

function curl(request, base) {
  return [
    `curl ${shellWord(`${base}/v1/studies`)}`,
    ...(apiKey() ? ['-H "Authorization: Bearer $SEPARATRIX_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${shellWord(`{\n    ${members(request).join(",\n    ")}\n  }`)}`,
  ].join(" \\\n  ");
}

function python(request, base) {
  return [
    "import separatrix",
    "",
    "request = {",
    ...members(request, { true: "True", false: "False", null: "None" }).map((member) => `    ${member},`),
    "}",
    `client = separatrix.Client(${JSON.stringify(base)})${apiKey() ? "  # Reads SEPARATRIX_API_KEY." : ""}`,
    "study = client.run(request)",
    "study.plot()",
  ].join("\n");
}

function snippet(language, code) {
  const text = el("pre", { tabIndex: 0, ariaLabel: language }, code);
  async function copy(button) {
    getSelection().selectAllChildren(text);
    // A page on plain HTTP, other than on this machine, has no `navigator.clipboard`.
    await (navigator.clipboard?.writeText(code) ?? document.execCommand("copy"));
    button.textContent = "Copied";
  }
  const button = actionButton("Copy", copy, { ariaLabel: `Copy ${language}` });
  return [el("div", { className: "line" }, el("strong", {}, language), button), text];
}

export function showCode(request, note) {
  const base = new URL(".", location).href.slice(0, -1);
  openDialog(
    "The same request as code",
    note && el("p", { className: "hint" }, note),
    ...snippet("curl", curl(request, base)),
    ...snippet("Python", python(request, base)),
  );
}
