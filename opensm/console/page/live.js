// Keeps asking the daemon that served the page. `losses` is small and sends no MAD, so it is asked
// often; the topology only when its digest changes; findings and rates then, and every so often.

const LOOK_EVERY_MS = 2000;
const RATES_EVERY_MS = 10000;
const PATIENCE_MS = 15000;

// A refusal by the command, as opposed to a failure to reach it.
class Refusal extends Error {}

async function ask(command, query = {}) {
  // An address with a password in it cannot be the base of a request.
  const url = new URL(`page/${command}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const reply = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  const rows = (await reply.text()).trimEnd().split("\n").map((line) => JSON.parse(line));
  const last = rows.pop();
  if (last.ok === undefined) throw new Error("the reply was cut short");
  if (!last.ok) throw Object.assign(new Refusal(last.message), { fault: last.error });
  return { ...last.result, rows };
}

// `job` is a job's name or, failing that, a host list.
async function askOfJob(job) {
  const both = async (query) => ({ job, job_doctor: await ask("doctor", query), job_top: await ask("top", query) });
  try {
    return job ? await both({ job }).catch((error) => {
      if (error.fault === "not-found") return both({ hosts: job });
      throw error;
    }) : {};
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { job, job_error: error.message };
  }
}

class Watch {
  // Calls `changed` with new data, and `looked` with nothing or an error after every attempt.
  constructor(changed, looked) {
    Object.assign(this, { changed, looked, job: "", ratedAt: -Infinity });
    document.addEventListener("visibilitychange", () => this.wake?.());
  }

  follow(job) {
    if (job === this.job) return;
    Object.assign(this, { job, hurry: true });
    this.wake?.();
  }

  async look() {
    const losses = await ask("losses");
    const news = JSON.stringify(losses) !== JSON.stringify(this.losses);
    if (!news && !this.hurry && performance.now() - this.ratedAt < RATES_EVERY_MS) return;
    this.hurry = false;
    if (losses.digest !== this.losses?.digest) {
      const reply = await ask("topology");
      this.drawn = {
        source: location.host, topology: { ...reply, rows: null },
        nodes: ofKind(reply, "node").map(nodeColumns), cables: ofKind(reply, "cable").map(cableColumns),
      };
    }
    const rated = { doctor: await ask("doctor"), top: await ask("top"), ...await askOfJob(this.job) };
    Object.assign(this, { losses, ratedAt: performance.now() });
    this.changed({ ...this.drawn, losses, ...rated });
  }

  async run() {
    for (;;) {
      if (!document.hidden || !this.losses) {
        await this.look().then(this.looked, (error) => {
          Object.assign(this, { losses: null, hurry: false });
          this.looked(error);
        });
      }
      await new Promise((resolve) => {
        this.wake = resolve;
        setTimeout(resolve, this.hurry && !document.hidden ? 0 : LOOK_EVERY_MS);
      });
    }
  }
}
