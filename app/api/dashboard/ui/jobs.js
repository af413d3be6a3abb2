// Jobs of any kind: their progress, and a list of them.

import { h } from "../core/dom.js";
import { isActive } from "../data/work.js";
import { dayMinute, duration, NONE, percent, secondsBetween } from "../words/format.js";
import { named, t } from "../words/text.js";
import { badge, table } from "./widgets.js";

const TONES = { done: "good", failed: "bad", running: "accent" };

export function jobProgress({ pulse }, job, cancel) {
  const lacksWorker = pulse.data?.alive.nightly === 0;
  const step = job.step ? named("step", job.step) : t(lacksWorker ? "jobs.no_worker" : "job.queued");
  return h(
    ".progress",
    { key: job.id },
    h("span", job.kind !== "rebuild" && `${named("job_kind", job.kind)} · `, step),
    h("progress", { max: 1, value: job.progress, "aria-label": step }),
    h("b", percent(job.progress)),
    h("button", { onclick: () => cancel(job) }, t("action.cancel")),
  );
}

/** The progress of those that are under way, and a table of the others. `column` says what each is. */
export function jobList(context, jobs, column, outcome, cancel) {
  const took = (job) => (job.started && job.finished ? duration(secondsBetween(job.started, job.finished)) : NONE);
  const columns = [
    [t("jobs.asked"), (job) => dayMinute(job.created), "nowrap"],
    [...column, "nowrap"],
    [t("word.state"), (job) => badge(named("job", job.state), TONES[job.state])],
    [t("trip.took"), took, "number"],
    [t("jobs.outcome"), outcome, "wide"],
  ];
  const ended = jobs.filter((job) => !isActive(job));
  return [
    jobs.filter(isActive).map((job) => jobProgress(context, job, cancel)),
    ended.length > 0 && table(columns, ended),
  ];
}
