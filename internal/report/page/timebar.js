import { button, el } from "berth/dom";

const MILLISECONDS_A_MOMENT = 900;

/**
 * The slider that steps through a plan's moments, and the button that plays them.
 * @param {Moment[]} moments
 * @param {(moment: Moment) => void} moved
 */
export function timebar(moments, moved) {
  const last = moments.length - 1;
  const label = el("output", { for: "time", "aria-live": "off" });
  let timer = 0;

  const stop = () => {
    clearInterval(timer);
    timer = 0;
    player.textContent = "▶ Play";
  };
  /** @param {number} index */
  const set = (index) => {
    slider.valueAsNumber = index;
    label.value = index === last && index > 0 ? `${moments[index].label}, the end` : moments[index].label;
    slider.setAttribute("aria-valuetext", label.value);
    return moments[index];
  };
  const advance = () => {
    if (slider.isConnected) moved(set(Math.min(slider.valueAsNumber + 1, last)));
    if (slider.valueAsNumber === last || !slider.isConnected) stop();
  };
  const toggle = () => {
    if (timer) return stop();
    if (slider.valueAsNumber === last) moved(set(0));
    player.textContent = "❚❚ Pause";
    // A long plan goes faster, so that it takes about half a minute.
    timer = setInterval(advance, Math.max(100, Math.min(MILLISECONDS_A_MOMENT, 30_000 / last)));
  };
  const oninput = () => {
    stop();
    moved(set(slider.valueAsNumber));
  };
  const player = button("▶ Play", toggle, { class: "player", disabled: last === 0 });
  const slider = el("input", { id: "time", type: "range", min: 0, max: last, "aria-label": "Time", disabled: last === 0, oninput });
  return {
    controls: [player, slider, label],
    /** Moves to the last moment that has begun by then, and returns it. @param {number} seconds */
    seek: (seconds) =>
      set(
        Math.max(
          0,
          moments.findLastIndex((m) => m.at <= seconds),
        ),
      ),
  };
}
