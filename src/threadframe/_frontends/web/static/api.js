import { el } from "./dom.js";
import { t } from "./words.js";

/** The server, as seen from one thread. */
export class Api {
  constructor(thread) {
    this.thread = thread;
  }

  url(route, query = {}) {
    const given = Object.entries({ thread: this.thread, ...query }).filter(([, value]) => value != null);
    return `/api/${route}?${new URLSearchParams(given)}`;
  }

  async get(route, query, signal) {
    return (await send(this.url(route, query), { signal })).json();
  }

  async post(route, body = {}) {
    return (await send(this.url(route), posting(body))).json();
  }

  /** Fetched first, so that a failure is a message and not a broken file. */
  async download(route, query, body) {
    const response = await send(this.url(route, query), body && posting(body));
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    const href = URL.createObjectURL(await response.blob());
    el("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async upload(files, mostMb, tell) {
    if (files.reduce((sum, file) => sum + file.size, 0) > mostMb * 2 ** 20) {
      throw new Error(t("tooLarge", { mb: mostMb }));
    }
    const { batch } = await this.post("uploads");
    for (const file of files) {
      tell(t("uploading", { name: file.name }));
      const isReadable = await file.slice(0, 1).arrayBuffer().then(() => true, () => false);
      if (!isReadable) throw new Error(t("notAFile", { name: file.name }));
      await send(this.url("uploads", { batch, name: file.name }), { method: "PUT", body: file });
    }
    return batch;
  }
}

function posting(body) {
  return { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

async function send(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(t("unreachable"));
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error(t("signedOut"));
  throw new Error((await response.json().catch(() => ({}))).error ?? t("serverFault"));
}
