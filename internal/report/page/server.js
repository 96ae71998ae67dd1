// The routes under private/ belong to this page, and may change with any release.

export const UNREACHABLE = "Berth does not answer. If it was started again, open the new address that it printed.";

/** @type {(path: string, params: Params, signal?: AbortSignal) => Promise<Response>} */
async function get(path, params, signal) {
  const given = /** @type {string[][]} */ (Object.entries(params).filter(([, value]) => value !== undefined));
  const response = await fetch(`private/${path}?${new URLSearchParams(given)}`, { signal }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Reads a line of progress at a time, until the answer comes.
 * @type {<Answer>(name: string, params: Params, signal?: AbortSignal, progress?: (text: string) => void) => Promise<Reply<Answer>>}
 */
export async function ask(name, params, signal, progress) {
  const reader = (await get(name, params, signal)).body?.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = read.value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const reply of lines.map((line) => JSON.parse(line))) {
      if (reply.error) throw new Error(reply.error);
      if (!reply.progress) return reply;
      progress?.(reply.progress);
    }
  }
  throw new Error(UNREACHABLE);
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Tells of each change for as long as the page is open. It rests while the page is hidden.
 * @param {(status: Status | Error) => void} tell
 */
export async function watch(tell) {
  for (let seen = ""; ; ) {
    if (document.hidden && seen) await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
    try {
      /** @type {Status} */
      const status = await (await get("status", { seen })).json();
      if (status.tag !== seen) tell(status);
      seen = status.tag;
    } catch (error) {
      tell(/** @type {Error} */ (error));
      seen = "";
      await pause(2000);
    }
  }
}
