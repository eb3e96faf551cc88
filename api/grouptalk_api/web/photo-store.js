// Keeps the caption view's photos in the browser, so that a reload loses nothing.
//
// A photo's record, with the user's edits, is in localStorage, which has written it before a keystroke is over.
// Its large parts (the file, a preview and the server's answer) are in IndexedDB, under `[id, part]`.

const NAME = `grouptalk-photos:${location.pathname}`;
const RECORDS = `${NAME}:`;
const OPTIONS = `grouptalk-options:${location.pathname}`;
const PARTS = "parts";

const opening = indexedDB.open(NAME);
opening.onupgradeneeded = () => opening.result.createObjectStore(PARTS);
const database = resultOf(opening);
const unsaved = new Set(); // writes that are under way, or that failed

/** Sends `full` when the browser refuses to keep something. */
export const storage = new EventTarget();

export const saveOptions = (options) => write(OPTIONS, options);

export const savedOptions = () => JSON.parse(localStorage.getItem(OPTIONS)) ?? {};

export const saveRecord = (id, record) => write(RECORDS + id, record);

export async function savePart(id, part, value) {
  const name = `${RECORDS}${id}:${part}`;
  unsaved.add(name);
  try {
    await change((parts) => parts.put(value, [id, part]));
  } catch (error) {
    if (error?.name === "QuotaExceededError") return void storage.dispatchEvent(new Event("full"));
    // Otherwise the file cannot be read, which its card says.
  }
  unsaved.delete(name);
}

export function forget(id) {
  localStorage.removeItem(RECORDS + id);
  for (const name of unsaved) if (name.startsWith(RECORDS + id)) unsaved.delete(name);
  return change((parts) => parts.delete(partsOf(id)));
}

/** Each photo's id, record and parts in one object, in the order in which they were added. */
export async function savedPhotos() {
  const parts = (await database).transaction(PARTS).objectStore(PARTS);
  const [keys, values] = await Promise.all([parts.getAllKeys(), parts.getAll()].map(resultOf));
  const names = Object.keys(localStorage).filter((name) => name.startsWith(RECORDS));
  const photos = new Map(
    names.sort().map((name) => [name.slice(RECORDS.length), JSON.parse(localStorage.getItem(name))]),
  );
  keys.forEach(([id, part], index) => {
    if (photos.has(id)) photos.get(id)[part] = values[index];
    else forget(id); // the tab was closed while it removed this photo
  });
  return [...photos].map(([id, photo]) => ({ id, ...photo }));
}

/** Call `listener(id, record)` when another tab edits a photo, and with a null record when it removes one. */
export function watchOtherTabs(listener) {
  addEventListener("storage", ({ key, newValue }) => {
    if (key?.startsWith(RECORDS)) listener(key.slice(RECORDS.length), JSON.parse(newValue));
  });
}

function write(name, value) {
  try {
    localStorage.setItem(name, JSON.stringify(value));
    unsaved.delete(name);
  } catch {
    unsaved.add(name);
    storage.dispatchEvent(new Event("full"));
  }
}

async function change(action) {
  const transaction = (await database).transaction(PARTS, "readwrite");
  action(transaction.objectStore(PARTS));
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
}

const partsOf = (id) => IDBKeyRange.bound([id], [id, []]); // an array sorts after every string

function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());
