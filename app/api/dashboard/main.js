// Puts the dashboard together: the pages, in the order of the menu and of their keys, and what they all are given.

import { tracking, use } from "./core/resources.js";
import { route } from "./core/router.js";
import { redraw, show } from "./core/screen.js";
import { resume, session } from "./core/session.js";
import { indexNetwork } from "./data/network.js";
import { followAlerts } from "./data/queue.js";
import { alertKeys, alertsPage } from "./pages/alerts.js";
import { auditPage } from "./pages/audit.js";
import { familiesPage } from "./pages/families.js";
import { feedPage } from "./pages/feed.js";
import { journeysPage } from "./pages/journeys.js";
import { livePage } from "./pages/live.js";
import { modelsPage } from "./pages/models.js";
import { outlookPage } from "./pages/outlook.js";
import { signInPage } from "./pages/sign-in.js";
import { tracksPage } from "./pages/tracks.js";
import { travelPage } from "./pages/travel.js";
import { vehiclesPage } from "./pages/vehicles.js";
import { listenForKeys } from "./ui/keyboard.js";
import { shell } from "./ui/shell.js";

const PAGES = new Map([
  ["live", { view: livePage }],
  ["vehicles", { view: vehiclesPage }],
  ["alerts", { view: alertsPage, keys: alertKeys }],
  ["outlook", { view: outlookPage }],
  ["travel", { view: travelPage }],
  ["journeys", { view: journeysPage }],
  ["families", { view: familiesPage }],
  ["tracks", { view: tracksPage }],
  ["audit", { view: auditPage }],
  ["models", { view: modelsPage }],
  ["feed", { view: feedPage }],
]);
let networkLoad;

function screen() {
  followAlerts();
  if (!session.caller) return signInPage();
  const pulse = use("v1/feed", { minutes: 0 }, { every: 2 });
  const models = use("v1/models", {}, { every: 10 });
  const model = models.data?.find((one) => one.current);
  const isBehind = networkLoad?.data && model && networkLoad.data.model_version !== model.version;
  networkLoad = use("v1/network", {}, { every: isBehind ? 2 : 120 });
  const network = indexNetwork(networkLoad.data);
  return shell(PAGES, {
    params: route.params,
    now: pulse.data?.event_time,
    pulse,
    models,
    model,
    network,
    networkLoad,
  });
}

show(() => tracking(screen));
listenForKeys(PAGES);
setInterval(() => document.hidden || redraw(), 5000); // so that data is seen to age while a request hangs
resume();
