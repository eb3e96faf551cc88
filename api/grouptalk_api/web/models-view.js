// The user's models with their versions, and the shipped ones side by side.

import { getAll, request, route, saveAnswer } from "./api.js";
import { actionButton, announce, badge, byId, count, fill, h, percent, refreshView, when } from "./dom.js";
import "./model-import.js";
import { figures } from "./scores.js";
import { promoteButton, reference } from "./versions.js";

export async function showModelsView(signal) {
  const models = await getAll("models", { signal });
  const cards = models
    .filter((model) => !model.shipped)
    .map((model) => show(h("article", { class: "card stack", tabindex: -1 }), model));
  fill(byId("model-list"), cards.length ? cards : noModels());
  showShipped(models.filter((model) => model.shipped));
}

const noModels = () =>
  h(
    "p",
    { class: "card" },
    "You have no model of your own yet. ",
    h("a", { href: "#/train" }, "Teach one your words"),
    ", or import one.",
  );

function show(card, model) {
  const slot = h("div");
  const redraw = (changed) => show(card, changed).focus({ preventScroll: true });
  const remove = async () => {
    const versions = count(model.versions.length, "version");
    if (!confirm(`Delete ${model.name} and its ${versions} for good? Requests for it will fail.`)) return;
    await request(route`models/${model.name}`, { method: "DELETE" });
    announce(`${model.name} is deleted.`);
    byId("models-view").querySelector("h1").focus();
    refreshView();
  };
  const attributes = { class: "quiet danger", "aria-label": `Delete the model ${model.name}` };
  card.ariaLabel = model.name;
  return fill(
    card,
    h(
      "div",
      { class: "spread" },
      h("h2", {}, model.name),
      model.default ? badge("default") : actionButton("Delete the model", slot, remove, attributes),
    ),
    slot,
    model.versions.toReversed().map((version) => versionRow(model, version, slot, redraw)),
  );
}

function versionRow(model, version, slot, redraw) {
  const name = reference(version);
  const remove = async () => {
    if (!confirm(`Delete ${name} for good?`)) return;
    await request(pathOf(version), { method: "DELETE" });
    announce(`${name} is deleted.`);
    redraw({ ...model, versions: model.versions.filter((other) => other !== version) });
  };
  const attributes = { class: "quiet danger", "aria-label": `Delete ${name}` };
  return h(
    "div",
    { class: "row" },
    h(
      "div",
      {},
      h(
        "div",
        { class: "badges" },
        h("strong", {}, `Version ${version.version}`),
        version.live && badge("live"),
        version.verdict && badge(version.verdict),
      ),
      h("small", { class: "hint" }, `${version.job || version.verdict ? "Trained" : "Added"} ${when(version.created_at)}`),
      version.explanation && h("p", {}, version.explanation),
      links(version, slot, !version.live && actionButton("Delete", slot, remove, attributes)),
    ),
    !version.live && promoteButton(model, version, slot, redraw),
  );
}

const pathOf = ({ name, version }) => route`models/${name}/versions/${version}`;

function links(version, slot, ...others) {
  const name = reference(version);
  const download = () => saveAnswer(`${pathOf(version)}/download`, `${version.name}-${version.version}.zip`);
  return h(
    "div",
    { class: "links" },
    h("a", { class: "button quiet", href: route`#/compare/${name}`, "aria-label": `Compare ${name}` }, "Compare"),
    actionButton("Download", slot, download, { class: "quiet", "aria-label": `Download ${name}` }),
    others,
  );
}

function showShipped(models) {
  const slot = h("div");
  const row = ({ name, default: isDefault, purpose, truth, versions }) =>
    h(
      "article",
      { class: "row", "aria-label": name },
      h(
        "div",
        {},
        h("div", { class: "badges" }, h("strong", {}, name), isDefault && badge("default")),
        h("p", {}, purpose),
        links(versions[0], slot),
      ),
      truth
        ? figures([
            ["Usable", percent(truth.usable)],
            ["False", percent(truth.false)],
          ])
        : h("small", {}, "Not measured"),
    );
  const pictures = models.find((model) => model.truth)?.truth.pictures;
  fill(
    byId("shipped-models"),
    h("h2", {}, "Shipped models"),
    h(
      "p",
      { class: "muted" },
      `How often the best caption was usable, and how often it said something false, on the same ${pictures} `,
      "everyday pictures. A model judged them, without knowing who wrote which.",
    ),
    slot,
    models.map(row),
  );
}
