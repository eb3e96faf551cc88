// Choosing a model in a list.

import { getAll } from "./api.js";
import { fill, h } from "./dom.js";

export const reference = ({ name, version }) => `${name}:${version}`;

/** Fill `select` with the live models. It keeps its choice, or takes the default. */
export async function offerModels(select, { signal }) {
  const models = await getAll("models", { signal });
  const chosen = select.selectedOptions[0]?.value ?? null;
  const preset = models.find((model) => model.default)?.name;
  const options = models.map(({ name }) => h("option", { value: name, selected: name === preset }, name));
  fill(select, options);
  if ([...select.options].some((option) => option.value === chosen)) select.value = chosen;
}
