// Jobs: starting a rebuild, its progress and those before it, and the jobs on tracks.

import { path, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { held, refresh, use } from "../core/resources.js";
import { isActive } from "../data/work.js";
import { attempt, isBusy, notify } from "../ui/actions.js";
import { jobList } from "../ui/jobs.js";
import { empty, loaded } from "../ui/states.js";
import { card, choices } from "../ui/widgets.js";
import { prose } from "../words/prose.js";
import { named, t } from "../words/text.js";
import { trackJobs } from "./work-parts.js";

export function jobsCard(context) {
  const followed = (held("rebuilds").ids ??= new Set());
  const jobs = use("v1/jobs", { limit: 20 }, { every: followed.size ? 1 : 10 });
  jobs.data?.forEach((job) => follow(job, followed));
  const send = (url) =>
    attempt("job", async () => {
      followed.add((await request("POST", url)).id);
      await jobs.load();
    });
  const origin = [t("jobs.origin"), (job) => named("origin", job.origin)];
  const cancel = (job) => send(path`v1/jobs/${job.id}/cancel`);
  const draw = (all) => (all.length ? jobList(context, all, origin, outcome, cancel) : empty(t("jobs.none")));
  const start = h(
    "button.primary",
    { onclick: () => send("v1/jobs/rebuild"), disabled: jobs.data?.some(isActive) || isBusy("job") },
    t("jobs.rebuild"),
  );
  const ofTracks = context.params.jobs === "tracks";
  const lanes = [
    ["", t("jobs.title")],
    ["tracks", t("jobs.on_tracks")],
  ];
  const title = choices("jobs", lanes, ofTracks ? "tracks" : "");
  return card("jobs", title, ofTracks ? trackJobs(context) : loaded(jobs, draw), !ofTracks && start);
}

/** Tells of a job that has ended since the last look. */
function follow(job, followed) {
  if (isActive(job)) followed.add(job.id);
  else if (followed.delete(job.id)) {
    refresh("v1/models");
    notify({ text: outcome(job) ?? named("job", job.state), tone: (job.error || job.result?.held_back) && "bad" });
  }
}

function outcome({ result, error }) {
  if (!result) return prose(error);
  const { version, held_back: why } = result;
  return why ? t("jobs.held_back", { version, why: prose(why) }) : t("jobs.published", { version });
}
