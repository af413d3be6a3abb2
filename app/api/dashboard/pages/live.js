// The network now: flow, speed and gantry health on the map, and what needs a look beside it.

import { h } from "../core/dom.js";
import { go, here, link } from "../core/router.js";
import { openAlerts, queue } from "../data/queue.js";
import { segmentKey } from "../data/network.js";
import { atGantry, onSegment, paceTone, SLOW_PACE, useOutlook, useTraffic } from "../data/traffic.js";
import { mapPanel } from "../map/panel.js";
import { snapshotNote } from "../ui/freshness.js";
import { empty, loaded } from "../ui/states.js";
import { badge, card, choices, figure } from "../ui/widgets.js";
import { amount, NONE, number } from "../words/format.js";
import { named, t } from "../words/text.js";
import { alertRow } from "./alert-parts.js";
import { gantryCard } from "./gantry.js";
import { profileCard } from "./profile.js";
import { hotSpotMarks, hotSpotRows, worstSpots } from "./hot-spots.js";

const LISTED = 20;
const FIRST = 3; // the slowest segments, which go above the hot spots

export function livePage(context) {
  const { params, network, pulse } = context;
  const [traffic, outlook] = [useTraffic(), useOutlook()];
  const faults = traffic.data?.gantries.filter((one) => one.fault);
  const slow = traffic.data?.segments.filter((one) => one.pace >= SLOW_PACE).sort((a, b) => b.pace - a.pace);
  const alerts = openAlerts();
  const spots = worstSpots(network, outlook.data);
  const high = alerts.filter((one) => one.severity === "high").length;
  const layer = params.layer === "flow" ? "flow" : "speed";
  const tools = [
    choices(
      "layer",
      [
        ["speed", t("live.speed")],
        ["flow", t("live.flow")],
      ],
      layer,
    ),
    snapshotNote(traffic.data),
  ];
  const { legend, road } = (layer === "flow" ? flowLayer : speedLayer)(traffic.data);
  const chosen = network.gantries.get(params.gantry);
  const scene = {
    road,
    marks: [
      { point: chosen, tone: "accent", shape: "halo", size: 13, label: chosen?.label },
      ...hotSpotMarks(network, spots ?? [], 0),
      ...(faults ?? []).map((one) => ({
        point: network.gantries.get(one.gantry),
        tone: "fault",
        shape: "fault",
        size: 8,
      })),
    ],
    focus: chosen && { key: chosen.id, points: [chosen] },
    tip: (point) => tip(point, traffic.data),
    pick: (gantry) => go(here({ gantry: gantry.id, within: null })),
  };
  return [
    h(
      ".figures",
      figure(t("live.in_transit"), number(traffic.data?.in_transit), { href: link("vehicles") }),
      figure(t("feed.rate"), amount(pulse.data?.records_per_second), { href: link("feed") }),
      figure(t("live.open_alerts"), queue.data ? number(alerts.length) + (queue.isCut ? "+" : "") : NONE, {
        href: link("alerts"),
        note: high > 0 && t("live.high", { n: number(high) }),
        tone: high > 0 && "bad",
      }),
      figure(t("live.faults"), number(faults?.length), {
        href: link("alerts", { kind: "gantry" }),
        note: network.gantries.size > 0 && t("live.of_all", { n: number(network.gantries.size) }),
        tone: faults?.length > 0 && "fault",
      }),
      figure(t("live.slow"), number(slow?.length), { tone: slow?.length > 0 && "warn" }),
      figure(t("outlook.hot_spots"), number(spots?.length), {
        href: link("outlook"),
        tone: spots?.length > 0 && "hot",
      }),
    ),
    h(
      ".column",
      mapPanel(context, scene, {
        tools,
        legend: [...legend, ["dot", "fault", t("live.fault")], ["halo", "hot", t("outlook.hot_spot")]],
      }),
      profileCard(network, t("live.profile"), t("live.flow"), (id) => {
        const now = atGantry(traffic.data, id);
        return [now?.flow, now?.usual_flow];
      }),
    ),
    h(
      "aside.side",
      params.gantry
        ? gantryCard(context, params.gantry, traffic, outlook)
        : [
            card(
              "latest",
              t("live.latest"),
              loaded(queue, () =>
                alerts.length ? alerts.slice(0, LISTED).map((one) => alertRow(context, one)) : empty(t("alerts.none")),
              ),
              h("a", { href: link("alerts") }, t("action.see_all")),
            ),
            card(
              "trouble",
              t("live.trouble"),
              loaded(traffic, () => trouble(context, spots ?? [], slow)),
            ),
          ],
    ),
  ];
}

function trouble(context, spots, slow) {
  if (!spots.length && !slow.length) return empty(t("live.calm"));
  const { network } = context;
  const row = (one) =>
    h(
      "a.row",
      { key: segmentKey(one), href: here({ gantry: one.from_id }) },
      h("span.grow", network.segmentName(one)),
      badge(speedText(one), paceTone(one.pace)),
    );
  return [
    slow.slice(0, FIRST).map(row),
    hotSpotRows(context, spots.slice(0, LISTED)),
    slow.slice(FIRST, LISTED).map(row),
  ];
}

function speedText({ speed_kmh: speed, pace }) {
  return speed == null ? t("live.times_as_long", { n: number(pace, 1) }) : t("unit.kmh", { n: number(speed) });
}

function speedLayer(traffic) {
  const busy = busyFlow(traffic);
  return {
    legend: [
      ...["good", "warn", "bad"].map((tone) => ["line", tone, t(`pace.${tone}`)]),
      ["line", "road", t("live.too_few")],
    ],
    road(segment) {
      const { pace, flow, speed_kmh: speed } = onSegment(traffic, segment) ?? {};
      const tone = paceTone(pace);
      if (!tone) return null;
      return {
        tone,
        rank: pace,
        text: speed && number(speed),
        weight: tone === "good" ? 0.8 + 0.6 * Math.min(flow / busy, 1) : 3,
      };
    },
  };
}

function flowLayer(traffic) {
  const least = Number((busyFlow(traffic) / 6).toPrecision(1));
  const limits = [least, 2 * least, 4 * least];
  const levels = [0, 1, 2, 3];
  const text = (level) =>
    level < 3 ? `< ${number(limits[level])}` : t("unit.hourly", { n: `≥ ${number(limits[2])}` });
  return {
    legend: levels.map((level) => ["line", `flow${level}`, text(level)]),
    road(segment) {
      const flow = onSegment(traffic, segment)?.flow;
      const level = limits.filter((limit) => flow >= limit).length;
      return flow ? { tone: `flow${level}`, rank: flow, text: number(flow), weight: 0.8 + level * 0.35 } : null;
    },
  };
}

/** The flow that only the busiest few segments exceed. */
function busyFlow(traffic) {
  const flows = (traffic?.segments ?? []).map((one) => one.flow).sort((a, b) => b - a);
  return Math.max(flows[Math.floor(flows.length / 50)] ?? 0, 8);
}

function tip(point, traffic) {
  const now = point.kind === "gantry" && atGantry(traffic, point.id);
  if (!now) return [];
  return [
    t("live.flow_and_usual", { n: number(now.flow), usual: number(now.usual_flow) }),
    now.fault && named("kind", now.fault),
  ];
}
