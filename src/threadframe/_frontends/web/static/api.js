import { el, guarded } from "./dom.js";
import { language, t } from "./words.js";

// Local storage belongs to one origin, port included, and all its tabs share it.
const tokenInLink = new URLSearchParams(location.search).get("token");
if (tokenInLink) localStorage.setItem("token", tokenInLink);

/** Calls the server about one thread. Every request says which language the page is in. */
export class Api {
  constructor(thread) {
    this.thread = thread;
  }

  /** Returns a route's address. It is of no use in a `src` or an `href`, which cannot send the token. */
  url(route, query = {}) {
    const parameters = Object.entries({ thread: this.thread, language, ...query }).filter(([, value]) => value != null);
    return `/api/${route}?${new URLSearchParams(parameters)}`;
  }

  /** Returns an image element at once. Its `loaded` resolves when the picture has arrived. */
  image(route, query, alt) {
    const image = el("img", { alt });
    const load = async () => {
      image.src = await dataUrl(await (await send(this.url(route, query))).blob());
      await image.decode();
    };
    image.loaded = guarded(load)();
    return image;
  }

  async get(route, query, signal) {
    return (await send(this.url(route, query), { signal })).json();
  }

  async post(route, body = {}) {
    return (await send(this.url(route), postOptions(body))).json();
  }

  /** Posts, and returns the response while its body is still arriving. */
  stream(route, body, signal) {
    return send(this.url(route), { ...postOptions(body), signal });
  }

  /** Saves a file. It is fetched first, so that a failure is a message and not a broken file. */
  async download(route, query, body) {
    const response = await send(this.url(route, query), body && postOptions(body));
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    saveFile(name, await response.blob());
  }

  /** Adds a file to a batch. It uses XMLHttpRequest, since `fetch` cannot tell how much has gone. */
  async upload(batch, name, file, showShare, signal) {
    const isReadable = await file.slice(0, 1).arrayBuffer().then(() => true, () => false);
    if (!isReadable) throw new Error(t("notAFile", { name }));
    signal.throwIfAborted();
    await new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open("PUT", this.url("uploads", { batch, name }));
      request.setRequestHeader("Authorization", `Bearer ${localStorage.getItem("token")}`);
      request.responseType = "json";
      request.upload.onprogress = ({ loaded, total }) => showShare(loaded / (total || 1));
      request.onloadend = () => {
        const { error, wording } = request.response ?? {};
        if (request.status === 200) resolve();
        else reject(Object.assign(new Error(error ?? t(request.status ? "serverFault" : "unreachable")), { wording }));
      };
      signal.addEventListener("abort", () => request.abort());
      request.send(file);
    });
  }

  /** Has the server drop a batch, if there is one. If that fails, the server drops it a day later. */
  discardUploads(batch) {
    if (batch) this.post("uploads/cancel", { batch }).catch(() => {});
  }
}

/** Has the browser save `blob` as a download. */
export function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

function postOptions(body) {
  return { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

async function send(url, options) {
  const token = localStorage.getItem("token");
  if (!token) throw new Error(t("notSignedIn"));
  const headers = { ...options?.headers, Authorization: `Bearer ${token}` };
  const response = await fetch(url, { ...options, headers, credentials: "omit" }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(t("unreachable"));
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error(t("signedOut"));
  const { error, wording } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? t("serverFault")), { wording });
}
