import { button, el, redraw } from "berth/dom";
import { ask, pause } from "berth/server";

// An answer that comes sooner than this needs no word about the wait.
const PATIENCE = 250;

/**
 * A question to the server, which shows its wait, its failure and its age, and can be cancelled.
 * @template Answer
 */
export class Question {
  /** Says how the question stands. It is empty once there is a current answer. */
  notice = el("div", { class: "notice", role: "status" });

  #draw;
  #name = "";
  /** @type {Params} */
  #params = {};
  #drawn = "";
  /** @type {AbortController | undefined} */
  #underWay;
  #outdated = false;
  #cancelled = false;

  /** @param {(reply?: Reply<Answer>) => void} draw gets no reply when the last one no longer applies */
  constructor(draw) {
    this.#draw = draw;
  }

  /**
   * Asks, and reports whether that is a new question. With no name, it only drops the last.
   * @type {(name: string, params?: Params) => boolean}
   */
  ask(name, params = {}) {
    if (JSON.stringify([name, params]) === JSON.stringify([this.#name, this.#params])) return false;
    [this.#name, this.#params] = [name, params];
    this.#clear();
    this.#again();
    return true;
  }

  /** Gets the answer anew without a stir. A cluster that keeps changing has the server work half of the time at most. */
  refresh() {
    if (this.#underWay) this.#outdated = true;
    else if (!this.#cancelled) this.#again(true);
  }

  /** For an answer that is being studied, and so must not change by itself. */
  offerAgain() {
    if (this.#underWay) this.#outdated = true;
    else if (this.#drawn && !this.notice.hasChildNodes()) this.#offer("The cluster has changed since this was asked.");
  }

  #clear() {
    this.#drawn = "";
    this.#draw();
  }

  /** @type {(text: string, tone?: string) => void} */
  #offer(text, tone) {
    redraw(
      this.notice,
      el("span", { class: tone }, text),
      button("Ask again", () => this.#again(), { "data-key": "ask" }),
    );
  }

  async #again(quietly = false) {
    this.#underWay?.abort();
    [this.#underWay, this.#outdated, this.#cancelled] = [undefined, false, false];
    if (!quietly) redraw(this.notice);
    if (!this.#name) return;
    const mine = new AbortController();
    const began = performance.now();
    const progress = el("span", { class: "working" }, "Working it out");
    const cancel = () => {
      mine.abort();
      [this.#underWay, this.#cancelled] = [undefined, true];
      this.#offer("Cancelled.");
    };
    const show = () => mine.signal.aborted || redraw(this.notice, progress, button("Cancel", cancel, { "data-key": "ask" }));
    const waiting = setTimeout(show, quietly ? 8 * PATIENCE : PATIENCE);
    this.#underWay = mine;
    try {
      this.#accept(await ask(this.#name, this.#params, mine.signal, (text) => redraw(progress, text)));
    } catch (error) {
      if (mine.signal.aborted) return;
      this.#clear();
      this.#offer(/** @type {Error} */ (error).message, "bad");
    } finally {
      clearTimeout(waiting);
    }
    await pause(performance.now() - began);
    if (mine.signal.aborted) return;
    this.#underWay = undefined;
    if (this.#outdated) this.onOutdated();
  }

  /** What follows a change that came while the question was under way. */
  onOutdated = () => this.refresh();

  /** An answer that is the same is not drawn again, which would drop what the user has selected. @param {Reply<Answer>} reply */
  #accept(reply) {
    const text = JSON.stringify(reply.answer);
    redraw(this.notice);
    if (text !== this.#drawn) this.#draw(reply);
    this.#drawn = text;
  }
}
