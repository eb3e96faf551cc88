// Sending an archive, or the files of folders, as a new dataset.

import { checkReadable, post, request, route } from "./api.js";
import { pathOf } from "./dropzone.js";
import { ARCHIVE, hasPictureEnding } from "./photo-files.js";
import { tar } from "./tar.js";

const PART_BYTES = 64 * 2 ** 20; // under the 100 MB that hosted proxies commonly allow
const LONGEST_NAME = 100;
const NO_WAIT = { wait: "0" }; // the Train view follows the check

const topsOf = (paths) => [...new Set(paths.map((path) => path.split("/")[0]))];

/** After the archive or the folders. */
export function nameOf(files) {
  const folders = topsOf(files.map(pathOf).filter((path) => path.includes("/")));
  const name = folders.join(", ") || (files.length > 1 ? `${files.length} files` : files[0].name);
  return [...name.replace(ARCHIVE, "")].slice(0, LONGEST_NAME).join("");
}

/** Resolves to the dataset's id. `onProgress` gets the share that is sent. */
export async function uploadDataset(files, { subjects, signal, onProgress }) {
  const query = { name: nameOf(files), subjects };
  if (files.length === 1 && pathOf(files[0]) === files[0].name)
    return (await post("datasets", { body: files[0], query: { ...query, ...NO_WAIT }, signal })).id;

  // Beside pictures an archive is a back-up. Alone in a part, it would pass for a shard.
  const hasPictures = files.some((file) => hasPictureEnding(file.name));
  const sent = files.filter((file) => !(hasPictures && ARCHIVE.test(file.name)));
  for (const file of sent) await checkReadable(file, pathOf(file));
  const entries = sent.map((file) => [pathOf(file), file]);
  return uploadInParts(entries, { query, signal, onProgress });
}

/** `entries` is a list of `[path, blob]`. Half a dataset is taken back. */
export async function uploadInParts(entries, { query, signal, onProgress }) {
  const parts = split(entries);
  // One enclosing folder tells the server where each part goes. This one is never taken for a subject's name.
  const root = parts.length > 1 && topsOf(entries.map(([path]) => path)).length > 1 ? "photos/" : "";
  let id = null;
  try {
    for (const [index, part] of parts.entries()) {
      const body = tar(part.map(([path, blob]) => [root + path, blob]));
      if (id) await post(route`datasets/${id}/files`, { body, query: NO_WAIT, signal });
      else ({ id } = await post("datasets", { body, query: { ...query, ...NO_WAIT }, signal }));
      onProgress((index + 1) / parts.length);
    }
    return id;
  } catch (error) {
    // If this fails too, the list shows what is left.
    if (id) await request(route`datasets/${id}`, { method: "DELETE", mayAsk: false }).catch(() => {});
    throw error;
  }
}

function split(entries) {
  const parts = [];
  let room = -1;
  for (const [path, blob] of entries) {
    if (blob.size > room) {
      parts.push([]);
      room = PART_BYTES;
    }
    parts.at(-1).push([path, blob]);
    room -= blob.size;
  }
  return parts;
}
