// The page's side of the painter: fetch a study's results, unparsed, and have them painted.

import { send } from "../lib/api.js";
import { recent } from "../lib/pace.js";

const address = () => new URL("painter.js", import.meta.url).href;
const policy = globalThis.trustedTypes?.createPolicy("painter", { createScriptURL: address });
const painter = new Worker(policy?.createScriptURL("") ?? address(), { type: "module" });
const files = recent(200);

/** One of a surface's results after a round, or null if the surface had no model then. */
export function result(study, surface, round, name, query) {
  const path = `studies/${study.id}/surfaces/${surface}/${name}?${new URLSearchParams({ ...query, round })}`;
  // Only the latest round can change.
  return file(path, round === study.round ? `${study.revision} ${study.stopped_by}` : "");
}

export const islands = (study, surface) => file(`studies/${study.id}/surfaces/${surface}/islands`, study.revision);

function file(path, version) {
  const key = `${path} ${version}`;
  return files(key, async () => ({ key, blob: await (await send(path)).blob() })).catch((error) => {
    if (error.status !== 409) throw error;
    return null;
  });
}

/** The picture of `scene.regions`, and of any `.samples` and `.islands`, within `.box`, at `.width` by `.height`. */
export function paint(scene) {
  const { port1, port2 } = new MessageChannel();
  painter.postMessage({ ...scene, ratio: devicePixelRatio }, [port2]);
  return new Promise((resolve, reject) => {
    port1.onmessage = ({ data }) => {
      port1.close();
      if (data.error) reject(data.error);
      else resolve(data);
    };
  });
}
