// Single keys, which work wherever nothing is being typed.

import { h } from "../core/dom.js";
import { go, link, route } from "../core/router.js";
import { isOperator, session } from "../core/session.js";
import { t } from "../words/text.js";
import { ask } from "./actions.js";

export function listenForKeys(pages) {
  const everywhere = {
    "/": () => document.querySelector("#search").focus(),
    "?": showKeys,
    Escape: () => document.querySelector("main a.close")?.click(),
    ...Object.fromEntries([...pages.keys()].map((name, at) => [at + 1, () => go(link(name))])),
  };
  document.addEventListener("keydown", (event) => {
    if (!session.caller || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (document.querySelector("dialog")) return;
    if (event.target.matches("input, select")) return void (event.key === "Escape" && event.target.blur());
    const act = pages.get(route.page)?.keys?.[event.key] ?? everywhere[event.key];
    if (!act) return;
    event.preventDefault();
    act(event);
  });
}

export function showKeys() {
  const rows = [
    [["/"], t("keys.search")],
    [["1", "…", "9"], t("keys.pages")],
    [["J", "K"], t("keys.move")],
    isOperator() && [["A", "C", "D"], t("keys.handle")],
    isOperator() && [["N"], t("keys.note")],
    [["←", "↑", "↓", "→", "+", "−", "0"], t("keys.map")],
    [["Esc"], t("keys.escape")],
    [["?"], t("keys.title")],
  ];
  const row = ([keys, text]) => [
    h(
      "dt",
      keys.map((key) => (key === "…" ? key : h("kbd", key))),
    ),
    h("dd", text),
  ];
  ask(t("keys.title"), h("dl.facts", rows.filter(Boolean).map(row)));
}
