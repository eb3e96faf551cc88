// Shows the view that the address names. The part after `#` needs nothing from the server or a proxy.

import { showCaptionView } from "./caption-view.js";
import { showCompareView } from "./compare-view.js";
import { byId, errorNote, fill } from "./dom.js";
import { showJobView } from "./job-view.js";
import { takeKeyFromAddress } from "./key.js";
import { showModelsView } from "./models-view.js";
import { showTrainView } from "./train-view.js";

const VIEWS = {
  caption: { show: showCaptionView, title: "Caption", tab: "#/" },
  train: { show: showTrainView, title: "Train", tab: "#/train" },
  job: { show: showJobView, title: "Job", tab: "#/train" },
  models: { show: showModelsView, title: "Models", tab: "#/models" },
  compare: { show: showCompareView, title: "Compare", tab: "#/models" },
};

let visit = new AbortController(); // ends a view's requests and polling when it is left

async function navigate(event) {
  await takeKeyFromAddress();
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [asked, ...parameters] = location.hash.slice(2).split("/");
  const name = Object.hasOwn(VIEWS, asked) ? asked : "caption";
  const view = VIEWS[name];

  document.title = `${view.title} · GroupTalk`;
  for (const other of Object.keys(VIEWS)) byId(`${other}-view`).hidden = other !== name;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === view.tab ? "page" : null;
  fill(byId("view-error"));
  if (event?.type === "hashchange") {
    scrollTo(0, 0);
    byId(`${name}-view`).querySelector("h1").focus({ preventScroll: true });
  }
  try {
    await view.show(signal, ...parameters.map(decodeURIComponent));
  } catch (error) {
    if (!signal.aborted) fill(byId("view-error"), errorNote(error));
  }
}

addEventListener("hashchange", navigate);
addEventListener("refresh", navigate);
navigate();
