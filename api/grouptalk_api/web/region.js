// Marking the part of a photo to describe: by dragging a box, with the arrow keys, or by its numbers.

import { checkReadable } from "./api.js";
import { byId, errorNote, fill, h, svg } from "./dom.js";
import { fetchPreview, showBlob } from "./preview.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEPS_ACROSS = 50;
const SHORTEST_DRAG = 6; // in screen pixels: anything less is a click

const dialog = byId("region-dialog");
const stage = byId("region-stage");
const inputs = [...dialog.querySelectorAll("input")]; // x, y, width, height

const clamp = (value, least, most) => Math.min(Math.max(Math.round(value) || 0, least), most);

/** Lies over a photo of `size`, and dims it outside `box`. Both are in pixels of the upright photo. */
export function regionOverlay({ box: [x, y, width, height], size }) {
  return svg(
    "svg",
    { class: "region", viewBox: `0 0 ${size.join(" ")}`, "aria-hidden": "true" },
    svg("path", { d: `M0 0H${size[0]}V${size[1]}H0Z M${x} ${y}h${width}v${height}h${-width}Z` }),
    svg("rect", { x, y, width, height }),
  );
}

/** Resolves to the photo's new region, to null for the whole photo, or to the old one after "Cancel". */
export function askForRegion(photo) {
  const old = photo.edits.region;
  const loading = new AbortController();
  let size = null;
  byId("region-name").textContent = photo.path;
  byId("region-whole").hidden = !old;
  byId("region-fields").disabled = byId("region-use").disabled = true;
  fill(stage, h("div", { class: "skeleton" }));
  dialog.returnValue = "";
  dialog.showModal();
  load(photo, loading.signal).then(
    (loaded) => (size = loaded),
    (error) => loading.signal.aborted || fill(stage, errorNote(error)),
  );
  return new Promise((resolve) => {
    dialog.onclose = () => {
      loading.abort();
      if (dialog.returnValue === "use") resolve({ box: fitted(typedBox(), size), size });
      else resolve(dialog.returnValue === "whole" ? null : old);
    };
  });
}

/** The server's own drawing is shown, since browsers turn some formats upright and not others. */
async function load(photo, signal) {
  await checkReadable(photo.file);
  const { blob, size } = await fetchPreview(photo.file, { signal });
  const image = h("img", { alt: "", draggable: "false" });
  await showBlob(image, blob);
  signal.throwIfAborted();

  const attributes = { tabindex: 0, role: "application", "aria-label": "Box", "aria-describedby": "region-help" };
  const frame = h("div", { class: "frame", ...attributes });
  const draw = (box) => fill(frame, image, regionOverlay({ box, size }));
  const set = (wanted) => {
    const box = fitted(wanted, size);
    inputs.forEach((input, index) => (input.value = box[index]));
    draw(box);
  };
  followDrags(frame, size, set);
  followArrows(frame, size, set);
  for (const input of inputs) input.oninput = () => draw(fitted(typedBox(), size));
  inputs.forEach((input, index) => (input.max = size[index % 2] - (index < 2)));
  set(photo.edits.region?.box ?? [size[0] / 4, size[1] / 4, size[0] / 2, size[1] / 2]);
  byId("region-fields").disabled = byId("region-use").disabled = false;
  fill(stage, frame);
  frame.focus();
  return size;
}

const typedBox = () => inputs.map((input) => input.valueAsNumber);

/** In whole pixels, and cut off at the photo's edges. */
function fitted([x, y, width, height], size) {
  [x, y] = [clamp(x, 0, size[0] - 1), clamp(y, 0, size[1] - 1)];
  return [x, y, clamp(width, 1, size[0] - x), clamp(height, 1, size[1] - y)];
}

function followDrags(frame, size, set) {
  const pixelAt = ({ clientX, clientY }) => {
    const toPhoto = frame.querySelector("svg").getScreenCTM().inverse();
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toPhoto);
    return [clamp(x, 0, size[0]), clamp(y, 0, size[1])];
  };
  frame.onpointerdown = (down) => {
    const [x0, y0] = pixelAt(down);
    frame.setPointerCapture(down.pointerId);
    frame.onpointermove = (move) => {
      if (Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < SHORTEST_DRAG) return;
      const [x1, y1] = pixelAt(move);
      set([Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)]);
    };
  };
  frame.onlostpointercapture = () => (frame.onpointermove = null);
}

function followArrows(frame, size, set) {
  frame.onkeydown = (event) => {
    if (event.key === "Enter") {
      event.preventDefault(); // or it would also press the button that gets the focus back
      byId("region-use").click();
    }
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const [dx, dy] = ARROWS[event.key].map((sign, axis) => sign * Math.ceil(size[axis] / STEPS_ACROSS));
    const [x, y, width, height] = fitted(typedBox(), size);
    if (event.shiftKey) set([x, y, width + dx, height + dy]);
    else set([clamp(x + dx, 0, size[0] - width), clamp(y + dy, 0, size[1] - height), width, height]);
  };
}

byId("region-whole").onclick = () => dialog.close("whole");
byId("region-cancel").onclick = () => dialog.close();
