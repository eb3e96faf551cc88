// Every model's versions: promoting, rolling back, downloading and deleting.

import { getAll, post, request, route } from "./api.js";
import { announce, attempt, badge, byId, count, fill, h, saveFile, when } from "./dom.js";
import { reference } from "./model-choice.js";
import { scoreFigures } from "./scores.js";

export async function showModelsView(signal) {
  const models = await getAll("models", { signal });
  const ownFirst = models.toSorted((a, b) => a.shipped - b.shipped);
  fill(
    byId("model-list"),
    ownFirst.map((model) => show(h("article", { class: "card stack", tabindex: -1 }), model)),
  );
}

/** The button that makes `version` live; `onDone` gets the changed model. */
export function promoteButton(model, version, slot, onDone) {
  const promote = async () => {
    const changed = await post(route`models/${model.name}/promote`, { json: { version: version.version } });
    announce(`${reference(version)} is live.`);
    await onDone(changed);
  };
  const isNewer = version.version > model.live;
  const attributes = { class: isNewer && "primary", onclick: ({ target }) => attempt(target, slot, promote) };
  return h("button", attributes, `${isNewer ? "Promote" : "Roll back to"} ${reference(version)}`);
}

function show(card, model) {
  const slot = h("div");
  const redraw = (changed) => show(card, changed).focus({ preventScroll: true });
  card.ariaLabel = model.name;
  return fill(
    card,
    h(
      "div",
      { class: "actions" },
      h("h2", {}, model.name),
      model.default && badge("default"),
      model.shipped && badge("shipped"),
    ),
    slot,
    model.versions.toReversed().map((version) => versionRow(model, version, slot, redraw)),
  );
}

function versionRow(model, version, slot, redraw) {
  const name = reference(version);
  const path = route`models/${model.name}/versions/${version.version}`;
  const action = (label, run) =>
    h(
      "button",
      {
        class: "quiet",
        "aria-label": `${label} ${name}`,
        onclick: ({ target }) => attempt(target, slot, run),
      },
      label,
    );
  const download = async () =>
    saveFile(await (await request(`${path}/download`)).blob(), `${model.name}-${version.version}.zip`);
  const remove = async () => {
    if (!confirm(`Delete ${name} for good?`)) return;
    await request(path, { method: "DELETE" });
    redraw({ ...model, versions: model.versions.filter((other) => other !== version) });
  };
  const facts = [
    version.encoder,
    count(version.describers.length, "describer"),
    version.created_at && when(version.created_at),
  ];
  return h(
    "div",
    { class: "row" },
    h(
      "div",
      {},
      h("strong", {}, `Version ${version.version} `),
      version.live && badge("live"),
      h("small", { class: "hint" }, facts.filter(Boolean).join(" · ")),
    ),
    scoreFigures(version.scores),
    h(
      "div",
      { class: "actions" },
      h(
        "a",
        { class: "button quiet", href: route`#/compare/${name}`, "aria-label": `Compare ${name}` },
        "Compare",
      ),
      action("Download", download),
      !version.live && [action("Delete", remove), promoteButton(model, version, slot, redraw)],
    ),
  );
}
