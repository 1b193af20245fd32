// The rounds: the error curve, the slider that steps through them, and their replay.

import { count, estimate, percent } from "../lib/format.js";
import { sleep } from "../lib/pace.js";
import { ErrorPlot } from "../plots/errors.js";

/** A replay lasts about this long, as far as the service keeps up. */
const REPLAY_MILLISECONDS = 7000;
const LONGEST_STEP_MILLISECONDS = 400;

export class Convergence {
  #replay = null;

  /** `onChoice` takes a round, or null for whichever is the latest, and settles once that is on view. */
  constructor(ui, view, onChoice, signal) {
    Object.assign(this, { ui, view, signal });
    this.go = (round) => onChoice(round < view.study.round ? round : null);
    const jump = (round) => {
      this.#setReplay(null);
      this.go(round);
    };
    this.plot = new ErrorPlot(ui.errors, jump);
    ui.round.oninput = () => jump(ui.round.valueAsNumber);
    ui.toLatest.onclick = () => {
      ui.round.focus();
      jump(Infinity);
    };
    ui.play.onclick = () => (this.#replay ? this.#setReplay(null) : this.#play());
  }

  update() {
    const { ui } = this;
    const { study, rounds, round, surface, chosen } = this.view;
    const label =
      round === null ? "" : `Round ${round} of ${study.round} · ${count(rounds[round].trajectories)} trajectories`;
    Object.assign(ui.round, { max: study.round ?? 0, value: round ?? 0, ariaValueText: label });
    ui.roundLabel.textContent = label;
    ui.round.disabled = ui.play.disabled = !study.round;
    ui.toLatest.disabled = chosen === null;

    const audited = study.request.audit > 0;
    const series = study.request.surfaces.map((_, index) =>
      rounds.flatMap(({ round, trajectories, surfaces }) => {
        const error = audited ? surfaces[index].misclassified : heldOutError(surfaces[index]);
        return error ? [{ round, trajectories, ...error }] : [];
      }),
    );
    const now = series[surface].find((point) => point.round === round);
    ui.errorTitle.textContent = audited ? "Misclassified area" : "Error on held-out samples";
    ui.errorNow.textContent = audited ? now && estimate(now) : `${now ? percent(now.estimate) : ""} (no audit)`;
    ui.errorNow.title = audited
      ? "With its 95% interval"
      : "Samples crowd the boundaries, so this is not a share of the area.";
    this.plot.show(series, surface, round);
  }

  #setReplay(replay) {
    this.#replay = replay;
    this.ui.play.textContent = replay ? "Pause" : "Replay";
  }

  async #play() {
    const replay = Symbol();
    const step = Math.min(REPLAY_MILLISECONDS / this.view.rounds.length, LONGEST_STEP_MILLISECONDS);
    this.#setReplay(replay);
    for (let round = this.view.chosen ?? 0; this.#replay === replay && !this.signal.aborted; round++) {
      if (round >= this.view.study.round) this.#setReplay(null);
      await Promise.all([this.go(round), sleep(step)]);
    }
  }
}

function heldOutError({ accuracy, accuracy_range: range }) {
  if (accuracy === null) return null;
  const [worst, best] = range ?? [accuracy, accuracy];
  return { estimate: 1 - accuracy, low: 1 - best, high: 1 - worst };
}
