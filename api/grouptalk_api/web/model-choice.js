// Choosing a model in a list.

import { getAll } from "./api.js";
import { fill, h } from "./dom.js";

export const reference = ({ name, version }) => `${name}:${version}`;

const FALLBACK_BASE = "general";

export const isRetrainable = (model) => model.versions.some(({ live, retrainable }) => live && retrainable);

/** Fill `select` with the live models that `suit`, then `extra` options. It keeps its choice, or takes the default. */
export async function offerModels(select, { signal, suit = () => true, extra = [] }) {
  const models = (await getAll("models", { signal })).filter(suit);
  const chosen = select.selectedOptions[0]?.value ?? null;
  const preset = models.find((model) => model.default)?.name ?? FALLBACK_BASE;
  const options = models.map(({ name }) => h("option", { value: name, selected: name === preset }, name));
  fill(select, options, extra);
  if ([...select.options].some((option) => option.value === chosen)) select.value = chosen;
}
