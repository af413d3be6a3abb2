// What the pages on GPS tracks share: the choice of a file and a map, and the work's progress and outcome.

import { path, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { held, refresh, use } from "../core/resources.js";
import { link } from "../core/router.js";
import { redraw } from "../core/screen.js";
import { isActive } from "../data/work.js";
import { attempt, isBusy } from "../ui/actions.js";
import { fieldRow } from "../ui/ends.js";
import { jobList, jobProgress } from "../ui/jobs.js";
import { empty, loaded } from "../ui/states.js";
import { card, fileButton, filter } from "../ui/widgets.js";
import { number } from "../words/format.js";
import { prose } from "../words/prose.js";
import { codesOf, named, t } from "../words/text.js";

const DATUMS = [
  ["", "WGS-84"],
  ["gcj02", "GCJ-02"],
];
const RESULT_PAGES = {
  match: ["tracks", {}],
  track_corridors: ["families", { source: "tracks" }],
  trip_corridors: ["families", {}],
};

/** Gives the chosen `file`, and the `row` to choose it in. */
export function useTrackFile({ params }) {
  const kept = held("track file");
  const choose = (file) => ((kept.file = file), redraw());
  const row = fieldRow(
    "file",
    t("work.file"),
    fileButton("file", t("work.choose"), choose),
    h("span.grow.clipped", { class: !kept.file && "faint" }, kept.file?.name ?? t("work.formats")),
    filter("datum", t("work.datum"), DATUMS, params.datum),
  );
  return { file: kept.file, row };
}

export function mapRow(maps, map) {
  const option = (one) => [one.name, t("work.map_option", { name: one.name, n: number(one.edges) })];
  const options = [...(map ? [] : [["", t("work.no_map")]]), ...(maps.data ?? []).map(option)];
  return fieldRow("map", t("work.map"), filter("map", t("work.map"), options, map?.name));
}

export function downloadButton(work, text, format, name) {
  const onclick = () => attempt("export", () => work.download(format, name));
  return h("button", { onclick, disabled: isBusy("export"), title: t("work.download", { name }) }, "↓ ", text);
}

/** The card under the question: the answer, or how far it is, or before there is either, `hint` and the earlier jobs. */
export function outcomeCard(context, work, { title, hint, kinds, draw, tools }) {
  const { job } = work;
  const body = () => {
    if (work.isSending) return h(".progress", h("span", t("work.working")), h("progress", { "aria-label": title }));
    if (job && isActive(job)) return [jobProgress(context, job, cancel), h("p.faint", t("work.may_leave"))];
    if (job && job.state !== "done") return empty(named("job", job.state), prose(job.error));
    if (work.data || work.error || work.isLoading) return loaded(work, draw);
    return [h("p.muted", hint), trackJobs(context, kinds)];
  };
  return card("outcome", title, body(), work.data && tools);
}

/** Those of these kinds, or all. */
export function trackJobs(context, kinds) {
  const kept = held("track jobs");
  const jobs = use("v1/tracks/jobs", {}, { every: kept.isBusy ? 1 : 10 });
  kept.isBusy = jobs.data?.some(isActive);
  const kind = [t("jobs.kind"), (job) => named("job_kind", job.kind)];
  const list = (all) => jobList(context, all, kind, outcome, cancel);
  if (kinds) return list(jobs.data?.filter((job) => kinds.includes(job.kind)) ?? []);
  return loaded(jobs, (all) => (all.length ? list(all) : empty(t("jobs.none_on_tracks"))));
}

function outcome({ id, kind, result, error }) {
  if (!result) return prose(error);
  const counts = codesOf("count")
    .filter((name) => name in result)
    .filter((name, at) => result[name] || !at);
  const text = counts.map((name) => `${named("count", name)} ${number(result[name])}`).join(" · ");
  const [page, params] = RESULT_PAGES[kind] ?? [];
  return page ? h("a", { href: link(page, { ...params, job: id }) }, text) : text;
}

function cancel(job) {
  attempt("job", () => request("POST", path`v1/tracks/jobs/${job.id}/cancel`).then(() => refresh("v1/tracks/jobs")));
}
