// Choosing where a journey begins and ends, by name or on the map. The address holds `from`, `to` and `pick`.

import { h } from "../core/dom.js";
import { held } from "../core/resources.js";
import { go, here } from "../core/router.js";
import { redraw } from "../core/screen.js";
import { named, t } from "../words/text.js";

const SUGGESTIONS = 12;
export const ENDS = ["from", "to"];

/** A row of `.fields`. */
export const fieldRow = (name, label, ...controls) => [
  h("label", { for: `field-${name}` }, label),
  h("div", { key: name }, controls),
];

/** A switch that says what the next click on the map is for. */
export function pickButton(params, what, text = t("ends.pick")) {
  const isOn = params.pick === what;
  return h("a.button", { href: here({ pick: isOn ? null : what }), "aria-current": isOn, "data-pick": what }, text);
}

/** Text that is no point's name is passed on as it is: the service knows more ways to name one. */
export function pointField({ network, params }, end, tools) {
  const typing = held(`typing ${end}`);
  const textOf = (point) => (point.name ? `${point.name} (${point.id})` : point.id);
  const chosen = network.point(params[end]);
  const choose = (text) => {
    typing.text = "";
    go(here({ [end]: network.points.find((one) => textOf(one) === text)?.id ?? text, pick: null, route: null }));
  };
  const suggested = typing.text ? network.pointsLike(typing.text).slice(0, SUGGESTIONS) : [];
  return fieldRow(
    end,
    t(`journeys.${end}`),
    h("input", {
      id: `field-${end}`,
      list: `points-${end}`,
      autocomplete: "off",
      placeholder: t("ends.hint"),
      value: chosen ? textOf(chosen) : params[end],
      oninput: ({ target }) => ((typing.text = target.value.trim()), redraw()),
      onchange: ({ target }) => choose(target.value.trim()),
    }),
    h(
      "datalist",
      { id: `points-${end}` },
      suggested.map((one) => h("option", { value: textOf(one) })),
    ),
    pickButton(params, end),
    tools,
  );
}

/** The part of a scene that takes a click for an end, if one is awaited. */
export function pickingPoint(params) {
  if (!ENDS.includes(params.pick)) return null;
  const next = ENDS.find((end) => end !== params.pick && !params[end]);
  return { picks: "point", pick: (point) => go(here({ [params.pick]: point.id, pick: next, route: null })) };
}

export const pickingHint = (params) => params.pick && h("p.hint", named("picking", params.pick));

export const endMarks = (points) =>
  points.map((point, at) => ({ point, tone: "accent", shape: at ? "dot" : "ring", size: 7, label: point?.label }));
