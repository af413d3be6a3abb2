// Work on tracks, which the service answers at once or as a job. A job's id is in the address, so it outlasts the page.

import { ApiError, path, save, send, withQuery } from "../core/api.js";
import { held, use } from "../core/resources.js";
import { go, here } from "../core/router.js";
import { redraw } from "../core/screen.js";
import { t } from "../words/text.js";

const MOST_MIB = 64;
const MISTAKES = ["not_found", "invalid_request"]; // in a question, whose reader needs to know which
export const isActive = (job) => ["queued", "running"].includes(job.state);

/**
 * Gives {data, error} as a resource does, `job`, `isSending`, start() and download(). A `question` is an async function
 * that gives the {url, query, body} to post. `kinds` are the jobs whose results the page can show.
 */
export function useWork({ params }, kinds) {
  const kept = held(`work ${kinds}`);

  async function start(question, changes) {
    const asked = (kept.asked = { question, isSending: true });
    go(here({ ...changes, job: null, pick: null }));
    try {
      const answer = await post(question);
      const said = await answer.json();
      if (answer.status === 202) follow(asked, said);
      else asked.data = said;
    } catch (error) {
      asked.error = MISTAKES.includes(error.code) ? new ApiError("bad_input", error.message) : error;
    }
    asked.isSending = false;
    redraw();
  }

  /** Unless the user has gone elsewhere, or asked for something else. */
  function follow(asked, job) {
    if (kept.asked === asked && !kept.isDropped) go(here({ job: job.id }), { replace: true });
  }

  async function download(format, name) {
    const { asked } = kept;
    const answer = await (params.job
      ? send("GET", withQuery(path`v1/tracks/jobs/${params.job}/result`, { format }))
      : post(asked.question, { format }));
    if (answer.status !== 202) return save(answer, name);
    follow(asked, await answer.json());
    return { text: t("work.became_job"), tone: "warn" };
  }

  return { ...(params.job ? useJob(params.job, kinds) : kept.asked), start, download };
}

function useJob(id, kinds) {
  const kept = held(`job ${id}`);
  const watched = use(path`v1/tracks/jobs/${id}`, {}, { every: kept.hasEnded ? undefined : 1 });
  const job = watched.data;
  kept.hasEnded = job ? !isActive(job) : watched.error?.isPassing === false;
  if (job ? !kinds.includes(job.kind) : watched.error?.code === "not_found") return { error: new ApiError("no_job") };
  const { data, error, load } =
    job?.state === "done" ? use(path`v1/tracks/jobs/${id}/result`) : { error: watched.error };
  return { job, data, error, isLoading: !data && !error, load: load ?? watched.load };
}

async function post(question, more) {
  const { url, query, body } = await question();
  if (body.size > MOST_MIB * 2 ** 20) throw new ApiError("too_large", t("work.too_large", { n: MOST_MIB }));
  return send("POST", withQuery(url, { ...query, ...more }), body);
}

/** A browser cannot read a file that was changed after it was chosen, and would call that a failure of the network. */
export async function readable(file) {
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => Promise.reject(new ApiError("bad_input", t("work.unreadable", { name: file.name }))));
  return file;
}
