// Models: how well they do, their versions, and for an operator rebuilding and rolling back.

import { path, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { refresh, use } from "../core/resources.js";
import { go, here } from "../core/router.js";
import { isOperator } from "../core/session.js";
import { ask, attempt } from "../ui/actions.js";
import { chart } from "../ui/chart.js";
import { empty, loaded } from "../ui/states.js";
import { badge, card, choices, figure, table } from "../ui/widgets.js";
import { dayMinute, NONE, number, score } from "../words/format.js";
import { prose } from "../words/prose.js";
import { t } from "../words/text.js";
import { jobsCard } from "./jobs.js";
import { bandsCard, classesCard } from "./model-parts.js";

const ENOUGH = 100; // live samples, for their accuracy to be the one shown first
const FEW = 3; // points, which make no line worth the name
const MEASURES = { next_top1: "good", exit_top3: "accent", exit_top1: "ahead", eta_within_30s: "warn" };

export function modelsPage(context) {
  const { params, models, model } = context;
  const shown = models.data?.find((one) => String(one.version) === params.version) ?? model;
  const detail = shown ? use(path`v1/models/${shown.version}`) : models;
  const measure = (name) => figure(t(`measure.${name}`), score(shown?.check?.[name]), { note: t("models.held_out") });
  return [
    h(
      ".figures",
      figure(t(shown === model ? "models.current" : "models.shown"), shown ? `v${shown.version}` : NONE, {
        note: shown && dayMinute(shown.built),
      }),
      figure(t("models.learnt_from"), number(shown?.trips), {
        note: shown && t(shown.days > 1 ? "models.days" : "models.one_day", { n: shown.days }),
      }),
      Object.keys(MEASURES).map(measure),
    ),
    h(".column.left", accuracyCard(context), versionsCard(context, shown), isOperator() && jobsCard(context)),
    h(".column.right", classesCard(detail), bandsCard(detail)),
  ];
}

function accuracyCard({ params, models }) {
  const live = use("v1/models/accuracy", { limit: 60 }, { every: 15 });
  const samples = live.data?.reduce((sum, row) => sum + row.predictions, 0);
  const isLive = params.accuracy ? params.accuracy === "live" : !(samples < ENOUGH);
  const draw = (rows) => {
    const points = isLive
      ? rows.map((row) => ({ ...row, label: `${row.day.slice(5)} v${row.version}` }))
      : rows.filter((row) => row.check).map((row) => ({ ...row.check, label: `v${row.version}` }));
    if (!points.length) return empty(t("models.no_accuracy"), isLive && t("models.no_accuracy.hint"));
    points.reverse();
    const series = Object.entries(MEASURES).map(([name, tone]) => ({
      name: t(`measure.${name}`),
      tone,
      values: points.map((one) => one[name]),
    }));
    return chart({
      title: t("models.accuracy"),
      labels: points.map((one) => one.label),
      series,
      top: 100,
      form: points.length > FEW ? "lines" : "grouped",
      format: (value) => `${Math.round(value)}%`,
    });
  };
  const sampled = isLive && samples > 0 && h("small", t("models.sampled", { n: number(samples) }));
  const options = [
    ["live", t("models.live")],
    ["built", t("models.when_built")],
  ];
  return card(
    "accuracy",
    t("models.accuracy"),
    loaded(isLive ? live : models, draw),
    sampled,
    choices("accuracy", options, isLive ? "live" : "built"),
  );
}

function versionsCard({ models }, shown) {
  const state = (row) => [
    row.current && badge(t("models.in_use"), "good"),
    row.held_back && [badge(t("models.held_back"), "warn"), h("small", ` ${prose(row.held_back)}`)],
  ];
  const promote = (row) =>
    switchModel(
      t("models.promote_ask", { version: row.version }),
      t("models.promote"),
      path`v1/models/${row.version}/promote`,
    );
  const columns = [
    [t("word.version"), (row) => h("a", { href: here({ version: row.version }) }, `v${row.version}`)],
    [t("models.built"), (row) => dayMinute(row.built), "nowrap"],
    [t("models.data"), (row) => `${row.first_day} – ${row.last_day.slice(5)}`, "nowrap"],
    [t("word.trips"), (row) => number(row.trips), "number"],
    [t("measure.exit_top1"), (row) => score(row.check?.exit_top1), "number"],
    [t("word.state"), state, "wide"],
    isOperator() && ["", (row) => !row.current && h("button", { onclick: () => promote(row) }, t("models.promote"))],
  ];
  const list = (rows) =>
    rows.length
      ? table(columns, rows, (row) => ({ key: row.version, "aria-current": row === shown }))
      : empty(t("error.no_model"), t("state.no_model.hint"));
  const rollBack = () => switchModel(t("models.roll_back_ask"), t("models.roll_back"), "v1/models/rollback");
  const tools =
    isOperator() && h("button", { onclick: rollBack, disabled: !(models.data?.length > 1) }, t("models.roll_back"));
  return card("versions", t("models.versions"), loaded(models, list), tools);
}

async function switchModel(question, action, url) {
  if (!(await ask(question, t("models.switch_effect"), action))) return;
  attempt("switch", async () => {
    const { version } = await request("POST", url);
    refresh("v1/models");
    go(here({ version: null }), { replace: true });
    return { text: t("models.switched", { version }) };
  });
}
