// How far the caption view has come, and which photos failed.

import { announce, byId, count, errorNote, fill, h } from "./dom.js";
import { isSame } from "./photo.js";

let wasBusy = false;
let listed = [];

export function showSummary(cards) {
  const photos = cards.map((card) => card.photo);
  const failed = cards.filter(({ photo }) => photo.failure && !photo.isWaiting);
  const done = photos.filter((photo) => !photo.isWaiting && (photo.answer || photo.failure)).length;
  const chosen = photos.filter((photo) => photo.ownCaptions.length).length;
  const isBusy = done < photos.length;
  const total = count(photos.length, "photo");
  const status = [
    isBusy ? `${done} of ${total} done` : total,
    chosen > 0 && `${chosen} chosen`,
    failed.length > 0 && `${failed.length} failed`,
  ];
  byId("caption-view").classList.toggle("has-photos", photos.length > 0);
  byId("caption-status").textContent = status.filter(Boolean).join(" · ");
  Object.assign(byId("caption-progress"), { hidden: !isBusy, max: photos.length || 1, value: done });
  if (done === 0) byId("caption-progress").removeAttribute("value");
  byId("keyword-sidecars").disabled = !photos.some((photo) => photo.keywords.length);
  if (wasBusy && !isBusy && photos.length) announce(`Finished: ${byId("caption-status").textContent}.`);
  wasBusy = isBusy;
  listFailures(failed);
}

/** By cause, since a lost connection fails every photo in the same way. */
function listFailures(cards) {
  const failures = cards.map(({ photo }) => [photo.id, photo.failure.message]);
  if (isSame(failures, listed)) return;
  listed = failures;
  byId("failures").hidden = cards.length === 0;
  byId("failures-title").textContent = `${count(cards.length, "photo")} failed`;
  const groups = [...Map.groupBy(cards, ({ photo }) => photo.failure.message).values()];
  fill(
    byId("failure-list"),
    groups.map((group) =>
      h("li", {}, errorNote(group[0].photo.failure), h("div", { class: "failed-files" }, group.map(linkTo))),
    ),
  );
}

const linkTo = ({ photo, element }) =>
  h("button", { class: "quiet", onclick: () => element.focus() }, h("bdi", {}, photo.path));
