// Which of the files that arrive are photos, and what each is called.

import { pathOf } from "./dropzone.js";

const PICTURE = /\.(jpe?g|jpe|jfif|mpo|a?png|gif|webp|avif|bmp|tiff?|hei[cf]|hif)$/i;
// Raw files and drawings, from which a picture is exported.
const SOURCE =
  /\.(3fr|arw|cr[23w]|dcr|dng|erf|fff|iiq|kdc|mef|mos|nef|nrw|orf|pef|raf|rw[2l]|sr[2fw]|x3f|svgz?)$/i;
export const ARCHIVE = /\.(zip|tgz|tar(\.(gz|bz2|xz))?)$/i;
const THUMBNAILS_AND_BINS = /\/(@eaDir|@Recycle|#recycle|\$RECYCLE\.BIN|__MACOSX)\//i;
const ENDING = /(?<=[^/])\.[^./]*$/;

export const endingOf = (path) => path.match(ENDING)?.[0] ?? "";

export const stemOf = (path) => path.replace(ENDING, "");

export const isSource = (path) => SOURCE.test(path);

export const hasPictureEnding = (path) => PICTURE.test(path) || isSource(path);

/** The same for two paths that Windows or macOS take for one file. */
export const folded = (path) => path.normalize().toLowerCase();

/** A file that was given by itself is tried whatever its ending. A folder also holds other things. */
export function isPhoto(file) {
  const path = pathOf(file);
  if (!path.includes("/")) return true;
  if (THUMBNAILS_AND_BINS.test(path)) return false;
  return hasPictureEnding(path) || file.type.startsWith("image/") || !endingOf(path);
}

/** `path`, or else the first of "a (2).jpg", "a (3).jpg"… that `isTaken` does not refuse. */
export function freePath(path, isTaken) {
  let free = path;
  for (let number = 2; isTaken(free); number++) free = `${stemOf(path)} (${number})${endingOf(path)}`;
  return free;
}

export async function haveSameBytes(a, b) {
  if (a.size !== b.size) return false;
  const [first, second] = await Promise.all([a, b].map(async (file) => new Uint8Array(await file.arrayBuffer())));
  return first.every((byte, index) => byte === second[index]);
}
