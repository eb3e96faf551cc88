// Sending an archive, or the files of folders, as a new dataset.

import { checkReadable, post, request, route } from "./api.js";
import { pathOf } from "./dropzone.js";
import { hasPictureEnding } from "./photo-files.js";
import { tar } from "./tar.js";

const PART_BYTES = 64 * 2 ** 20; // under the 100 MB that hosted proxies commonly allow
const LONGEST_NAME = 100;
const ARCHIVE = /\.(zip|tgz|tar(\.(gz|bz2|xz))?)$/i;

const topsOf = (files) => [...new Set(files.map((file) => pathOf(file).split("/")[0]))];

/** After the archive or the folders. */
export function nameOf(files) {
  const folders = topsOf(files.filter((file) => pathOf(file).includes("/")));
  const name = folders.join(", ") || (files.length > 1 ? `${files.length} files` : files[0].name);
  return [...name.replace(ARCHIVE, "")].slice(0, LONGEST_NAME).join("");
}

/** Resolves to the dataset's id. `onProgress` gets the share that is sent. Half a dataset is taken back. */
export async function uploadDataset(files, { subjects, signal, onProgress }) {
  const query = { name: nameOf(files), subjects, wait: "0" };
  if (files.length === 1 && pathOf(files[0]) === files[0].name)
    return (await post("datasets", { body: files[0], query, signal })).id;

  // Beside pictures an archive is a back-up. Alone in a part, it would pass for a shard.
  const hasPictures = files.some((file) => hasPictureEnding(file.name));
  const parts = split(files.filter((file) => !(hasPictures && ARCHIVE.test(file.name))));
  // One enclosing folder tells the server where each part goes. This one is never taken for a subject's name.
  const root = parts.length > 1 && topsOf(files).length > 1 ? "photos/" : "";
  let id = null;
  try {
    for (const [index, part] of parts.entries()) {
      for (const file of part) await checkReadable(file, pathOf(file));
      const body = tar(part.map((file) => [root + pathOf(file), file]));
      if (id) await post(route`datasets/${id}/files`, { body, query: { wait: "0" }, signal });
      else ({ id } = await post("datasets", { body, query, signal }));
      onProgress((index + 1) / parts.length);
    }
    return id;
  } catch (error) {
    // If this fails too, the list shows what is left.
    if (id) await request(route`datasets/${id}`, { method: "DELETE", mayAsk: false }).catch(() => {});
    throw error;
  }
}

function split(files) {
  const parts = [];
  let room = -1;
  for (const file of files) {
    if (file.size > room) {
      parts.push([]);
      room = PART_BYTES;
    }
    parts.at(-1).push(file);
    room -= file.size;
  }
  return parts;
}
