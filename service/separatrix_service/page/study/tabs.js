// A live thumbnail of each surface, which also chooses it.

import { el } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { coalesced } from "../lib/pace.js";
import { paint, result } from "../plots/pictures.js";
import { DETAILS } from "./surface.js";

const THUMBNAIL = { width: 58, height: 38, outline: 0.3 };

export class Tabs {
  #tabs = null;

  constructor(ui, view, onSurface) {
    Object.assign(this, { ui, view, onSurface });
  }

  update() {
    const { preview, rounds, round, study, surface } = this.view;
    this.#tabs ??= preview.surfaces.map(({ title }, index) => this.#add(title, index));
    this.#tabs.forEach(({ radio, score }, index) => {
      const error = rounds[round]?.surfaces[index].misclassified;
      const best = index === study.best_surface && round === study.round && this.#tabs.length > 1;
      radio.checked = index === surface;
      score.textContent = [error && percent(error.estimate), best && "best"].filter(Boolean).join(" · ");
    });
    return this.#paint();
  }

  #add(title, index) {
    const radio = el("input", {
      type: "radio",
      name: "surface",
      ariaLabel: title,
      onchange: () => this.onSurface(index),
    });
    const [canvas, score] = [el("canvas"), el("small", { title: "The misclassified share of the area" })];
    this.ui.tabs.append(el("label", { title }, radio, canvas, el("strong", {}, title), score));
    return { radio, canvas, score };
  }

  /** One surface after another, to leave the service's other processes to the large plot. */
  #paint = coalesced(async () => {
    const { study, round, preview } = this.view;
    if (round === null) return;
    for (const [index, { canvas }] of this.#tabs.entries()) {
      if (round !== this.view.round || !canvas.isConnected) return;
      // The large plot reports what goes wrong.
      const regions = await result(study, index, round, "boundaries", { tolerance: DETAILS[0].tolerance }).catch(
        () => null,
      );
      const picture = regions && (await paint({ regions, box: preview.surfaces[index].box, ...THUMBNAIL }));
      canvas.getContext("bitmaprenderer").transferFromImageBitmap(picture?.bitmap ?? null);
    }
  });
}
