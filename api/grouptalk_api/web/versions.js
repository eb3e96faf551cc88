// A model's version: naming it, finding it, and making it live.

import { post, route } from "./api.js";
import { actionButton, announce } from "./dom.js";

export const reference = ({ name, version }) => `${name}:${version}`;

/** The version that `job` made, or undefined if that has been deleted. */
export const versionOf = (job, models) =>
  models.flatMap((model) => model.versions).find((version) => version.job === job.id);

/** `onDone` gets the changed model. */
export function promoteButton(model, version, slot, onDone) {
  const name = reference(version);
  const isNewer = version.version > model.live;
  const isWorse = version.verdict === "worse";
  const promote = async () => {
    if (isWorse && !confirm(`${name} was found to be worse. Make it live all the same?`)) return;
    const changed = await post(route`models/${model.name}/promote`, { json: { version: version.version } });
    announce(`${name} is live.`);
    await onDone(changed);
  };
  const text = isNewer ? `Make ${name} live` : `Roll back to ${name}`;
  return actionButton(text, slot, promote, { class: isNewer && !isWorse && "primary" });
}
