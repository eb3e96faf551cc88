// Showing a photo. The server draws those that the browser cannot, such as HEIC, TIFF and raw files.

import { request } from "./api.js";
import { h } from "./dom.js";

let previous = Promise.resolve();

/** An upright JPEG, and the `size` of the upright original in pixels. */
export async function fetchPreview(file, options) {
  const response = await request("preview", { method: "POST", body: file, ...options });
  return { blob: await response.blob(), size: response.headers.get("X-Image-Size").split("x").map(Number) };
}

/** One at a time, so that a folder of them leaves the connections to the captions. */
export function previewInTurn(file, signal) {
  const preview = previous.then(async () => (await fetchPreview(file, { signal, mayAsk: false })).blob);
  previous = preview.catch(() => {});
  return preview;
}

export async function showBlob(image, blob) {
  const url = URL.createObjectURL(blob);
  try {
    await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: url }));
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** `show(file, getPreview)` draws the file in `element`, or else the JPEG that `getPreview()` gives. */
export function photoFrame() {
  const image = h("img", { alt: "", decoding: "async", hidden: true });
  const notice = h("span", { class: "muted" });
  const show = async (file, getPreview) => {
    notice.textContent = "";
    try {
      await showBlob(image, file).catch(async () => showBlob(image, await getPreview()));
      image.hidden = false;
    } catch {
      notice.textContent = "No preview";
    }
    notice.hidden = !image.hidden;
  };
  return { element: h("div", { class: "frame" }, image, notice), image, show, hasFailed: () => !!notice.textContent };
}

export const photoFigure = (frame, name, ...buttons) =>
  h("figure", {}, frame.element, h("figcaption", {}, h("bdi", {}, name), h("span", { class: "buttons" }, buttons)));
