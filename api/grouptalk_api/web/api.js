// Talking to the server that sent this page.

import { byId, pause, saveFile } from "./dom.js";
import { askForKey, currentKey } from "./key.js";
import { plainWords } from "./plain-words.js";

// Found from this file's own address, so that a proxy's sub-path needs no setting.
const ROOT = new URL("../", import.meta.url);
const RETRIES_WHEN_BUSY = 4;
let waitingForModel = 0; // requests

/** Waited out however long it lasts: a first start downloads gigabytes, and others' photos may take minutes. */
const endsByItself = (path, { code }) =>
  code === "model_loading" || (code === "queue_full" && path.startsWith("caption"));

/** A tagged template that keeps each value inside its own segment: route`jobs/${id}`. */
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Fetch `path`. Asks for a key when the server wants one, waits when it is busy, and throws its message. */
export async function request(path, options = {}) {
  let { method = "GET", query = {}, json, body, headers = {}, signal, mayAsk = true } = options;
  const url = new URL(path, ROOT);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  if (json) [body, headers] = [JSON.stringify(json), { ...headers, "Content-Type": "application/json" }];

  let waitsForModel = false;
  const noteLoading = (isLoading) => {
    waitingForModel += isLoading - waitsForModel;
    waitsForModel = isLoading;
    byId("model-loading").hidden = waitingForModel === 0;
  };
  try {
    for (let retries = 0; ; ) {
      const key = currentKey();
      const authorization = key ? { Authorization: `Bearer ${key}` } : {};
      const response = await send(url, { method, body, signal, headers: { ...headers, ...authorization } });
      if (response.ok) return response;
      const error = await explain(response);
      const wait = Number(response.headers.get("Retry-After"));
      noteLoading(error.code === "model_loading");
      if (error.neededKey) {
        if (key === currentKey() && !(mayAsk && (await askForKey(error.neededKey)))) throw error;
      } else if (wait && (endsByItself(path, error) || retries++ < RETRIES_WHEN_BUSY)) await pause(wait);
      else throw error;
    }
  } finally {
    noteLoading(false);
  }
}

export const get = async (path, options) => (await request(path, options)).json();

export const post = (path, options) => get(path, { ...options, method: "POST" });

/** In place of a link, which could not carry the key. */
export const saveAnswer = async (path, name) => saveFile(await (await request(path)).blob(), name);

/** Every item of a paged list. */
export async function getAll(path, options) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(path, { ...options, query: { cursor } });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** Server-sent events after `lastId`, until the stream ends. EventSource cannot send a key. */
export async function* events(path, lastId, signal) {
  const response = await request(path, { signal, headers: lastId ? { "Last-Event-ID": lastId } : {} });
  if (response.status === 204) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (unfinished + chunk.value).split(/\r?\n\r?\n/);
    unfinished = blocks.pop();
    for (const block of blocks) {
      const field = (name) => block.match(new RegExp(`(?:^|\n)${name}: ?([^\r\n]*)`))?.[1];
      if (field("data")) yield { id: field("id"), data: JSON.parse(field("data")) };
    }
  }
}

/** A browser hands over a file that it may no longer be able to read, and then reports a network error. */
export async function checkReadable(file, name = "This file") {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch (cause) {
    const message = `${name} cannot be read. It may have been moved, changed or locked: add it again.`;
    throw Object.assign(new Error(message, { cause }), { code: "unreadable_file" });
  }
}

async function send(url, options) {
  try {
    return await fetch(url, options);
  } catch (cause) {
    if (options.signal?.aborted) throw cause;
    const parts = options.body instanceof FormData ? options.body.values() : [options.body];
    for (const part of parts) if (part instanceof File) await checkReadable(part, part.name);
    const message = "The server did not answer. Check your connection and that it is running, then try again.";
    throw Object.assign(new Error(message, { cause }), { code: "no_answer" });
  }
}

async function explain(response) {
  // A proxy's own refusals are not JSON.
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ? plainWords(error) : `The server answered ${response.status} ${response.statusText}.`;
  const facts = { status: response.status, code: error?.code };
  if (!["unauthorized", "forbidden"].includes(facts.code)) return Object.assign(new Error(message), facts);
  // The server's own words are for programs: they speak of headers and settings.
  const neededKey = message.includes("admin key") ? "admin" : "api";
  const refusal = new Error(`This needs ${neededKey === "admin" ? "the admin key" : "an API key"}.`);
  return Object.assign(refusal, facts, { neededKey });
}
