// The map with its buttons and legend, as pages use it.

import { h } from "../core/dom.js";
import { go, link } from "../core/router.js";
import { empty, loaded } from "../ui/states.js";
import { errorText, t } from "../words/text.js";
import "./element.js";

const CORNERS = h("svg", { viewBox: "0 0 14 14" }, h("path", { d: "M1 5V1h4M9 1h4v4M13 9v4H9M5 13H1V9" }));

/** `scene` may name points that the network lacks: they are left out. A legend has [shape, tone, text] entries.
 * `nothing` is shown where there is no network, and `problem` is the error that kept something off the map. */
export function mapPanel({ network, networkLoad }, scene, { legend = [], tools, note, problem, nothing } = {}) {
  const draw = () => {
    if (!network.extent.length) return nothing ?? empty(t("map.empty"), t("map.empty.hint"));
    return [
      h("road-map", { scene: { network, picks: "gantry", pick: showGantry, ...known(scene) } }),
      h(".map-tools", tools, problem && h("p.outdated", errorText(problem))),
      h(
        ".map-buttons",
        button("+", t("map.in"), (map) => map.zoom(1.6)),
        button("−", t("map.out"), (map) => map.zoom(1 / 1.6)),
        button(CORNERS, t("map.all"), (map) => map.showAll()),
      ),
      h(
        "ul.legend",
        legend
          .filter(Boolean)
          .map(([shape, tone, text]) => h("li", h("i", { class: shape, style: `--tone: var(--${tone})` }), text)),
        note && h("li.faint", note),
        network.layout !== "geographic" && h("li.faint", t(`map.${network.layout}`)),
      ),
    ];
  };
  return h("section.map.card", loaded(networkLoad, draw));
}

const showGantry = (gantry) => go(link("live", { gantry: gantry.id }));

function known({ paths = [], marks = [], focus, ...rest }) {
  const located = (shape) => ({ ...shape, points: shape.points.filter(Boolean) });
  return {
    ...rest,
    paths: paths.map(located).filter((path) => path.points.length > 1),
    marks: marks.filter((mark) => mark.point),
    focus: focus && located(focus),
  };
}

function button(sign, label, act) {
  const onclick = (event) => act(event.currentTarget.closest(".map").querySelector("road-map"));
  return h("button", { title: label, "aria-label": label, onclick }, sign);
}
