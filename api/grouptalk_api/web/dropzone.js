// Files and folders arrive by picking, dropping or pasting.

import { byId, errorNote, fill } from "./dom.js";

const droppedPaths = new WeakMap();

/** A file's path from the folder that was picked or dropped, as in "pets/Rex/1.jpg"; else just its name. */
export const pathOf = (file) => droppedPaths.get(file) || file.webkitRelativePath || file.name;

/**
 * Call `receive(files)` for `zone`'s file inputs, and for a drop or paste anywhere while `zone` is shown.
 * A folder gives all files below it but the hidden ones, in the order of their paths: see `pathOf`.
 */
export function acceptFiles(zone, receive) {
  const isShown = () => zone.offsetParent !== null && !document.querySelector("dialog[open]");
  const take = (files) => {
    const shown = files.filter((file) => !pathOf(file).includes("/."));
    if (shown.some((file) => pathOf(file).includes("/"))) shown.sort(byPath);
    if (shown.length) receive(shown);
    else fill(byId("view-error"), errorNote(new Error("That folder holds no files.")));
  };
  const takeTransfer = async (event, transfer) => {
    zone.classList.remove("over");
    if (!isShown() || !transfer.files.length) return;
    event.preventDefault();
    fill(byId("view-error"));
    await filesIn(transfer).then(take, (error) => fill(byId("view-error"), errorNote(error)));
  };

  for (const input of zone.querySelectorAll("input[type=file]"))
    input.addEventListener("change", () => {
      fill(byId("view-error"));
      take([...input.files]);
      input.value = ""; // so that the same file can be picked again
    });
  document.addEventListener("paste", (event) => takeTransfer(event, event.clipboardData));
  document.addEventListener("drop", (event) => takeTransfer(event, event.dataTransfer));
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("dragover", (event) => {
    if (!isShown() || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("over");
  });
}

const { compare } = new Intl.Collator(undefined, { numeric: true });
const byPath = (a, b) => compare(pathOf(a), pathOf(b));

async function filesIn(transfer) {
  // The items are gone once the event is over, so all are taken before the first wait.
  const found = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesBelow(entry) : item.getAsFile();
    });
  return (await Promise.all(found)).flat();
}

async function filesBelow(entry) {
  const path = entry.fullPath.slice(1);
  const read = (start) =>
    new Promise(start).catch((cause) => {
      throw new Error(`${path} cannot be read, so nothing was added. Check its permissions.`, { cause });
    });
  if (entry.isFile) {
    const file = await read((resolve, reject) => entry.file(resolve, reject));
    droppedPaths.set(file, path);
    return [file];
  }
  const reader = entry.createReader();
  const children = [];
  // A reader gives a hundred entries at a time.
  for (let some; (some = await read((resolve, reject) => reader.readEntries(resolve, reject))).length; )
    children.push(...some.filter(({ name }) => !name.startsWith(".")));
  return (await Promise.all(children.map(filesBelow))).flat();
}
