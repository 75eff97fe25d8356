// Follows slow work on the server, which sends its progress as lines of JSON.
import { t } from "./words.js";

/** Resolves to the work's result. Aborting `signal` hangs up, which stops the work. */
export async function followWork(api, route, body, signal, onProgress) {
  const response = await api.stream(route, body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    signal.throwIfAborted();
    if (done) throw new Error(t("unreachable"));
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const { progress, error, result } of lines.map((line) => JSON.parse(line))) {
      if (error !== undefined) throw new Error(error);
      if (!progress) return result;
      onProgress(progress);
    }
  }
}
