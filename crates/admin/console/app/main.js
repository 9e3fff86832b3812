// The frame of the console: who is signed in, the menu, and which page is shown.

import { get, may, messageOf, send, session, unless } from "./api.js";
import { fill, h } from "./dom.js";
import { button, toasts } from "./forms.js";
import { language, t } from "./i18n.js";
import { application, applications } from "./pages/application.js";
import { audit } from "./pages/audit.js";
import { config } from "./pages/config.js";
import { configs } from "./pages/configs.js";
import { instances } from "./pages/instances.js";
import { namespaces } from "./pages/namespaces.js";
import { overview } from "./pages/overview.js";
import { rollout, rollouts } from "./pages/rollouts.js";
import { search } from "./pages/search.js";
import { cluster, sources } from "./pages/server.js";
import { service, services } from "./pages/services.js";
import { signIn } from "./pages/sign-in.js";
import { tokens } from "./pages/tokens.js";
import { users } from "./pages/users.js";
import { go, here, href, refresh } from "./route.js";
import { empty, heading, notice, row } from "./widgets.js";

/** @type {Map<string, View>} */
const PAGES = new Map(
  Object.entries({
    "": overview,
    ...{ applications, application, instances, rollouts, rollout, configs, config, namespaces, services, service },
    ...{ search, sources, cluster, users, audit, tokens },
  }),
);

const main = h("main", { tabindex: -1 });
const menu = h("nav", { id: "menu", "aria-label": t("Main menu") });
const searchBox = h("input", {
  type: "search",
  placeholder: t("Search keys"),
  "aria-label": t("Search keys"),
  "aria-keyshortcuts": "/",
});
const menuButton = h(
  "button",
  { class: "menu-button", "aria-controls": "menu", onclick: () => openMenu(!menu.classList.contains("open")) },
  t("Menu"),
);
let visit = new AbortController();
let lastPage = "";

/** @param {boolean} isOpen on a narrow screen */
function openMenu(isOpen) {
  menu.classList.toggle("open", isOpen);
  menuButton.ariaExpanded = String(isOpen);
}

function preferences() {
  const other = language === "en" ? { code: "zh", name: "中文" } : { code: "en", name: "English" };
  const switchTheme = () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
  };
  const switchLanguage = () => {
    localStorage.setItem("language", other.code);
    location.reload();
  };
  return row(button(other.name, switchLanguage, "quiet"), button(t("Light / dark"), switchTheme, "quiet"));
}

/** @param {string} page */
function menuItems(page) {
  /** @type {(to: string, title: string) => Child} */
  const item = (to, title) =>
    h("a", { href: href(to), "aria-current": (to === page || to === `${page}s`) && "page" }, title);
  /** @type {(title: string, ...items: Child[]) => Child} */
  const group = (title, ...items) => h("div", { role: "group", "aria-label": title }, h("span", {}, title), items);
  const signOut = () => send("DELETE", ["session"]).finally(() => location.reload());
  return [
    group(
      t("Fleet"),
      item("", t("Overview")),
      item("applications", t("Applications")),
      item("instances", t("Instances")),
      item("rollouts", t("Rollouts")),
      item("services", t("Services")),
    ),
    group(t("Store"), item("configs", t("Configurations")), item("namespaces", t("Namespaces"))),
    group(
      t("Server"),
      item("sources", t("Sources")),
      item("cluster", t("Cluster")),
      may("administer") && [item("users", t("Users and rights")), item("audit", t("Audit trail"))],
      session.authentication && item("tokens", t("API tokens")),
    ),
    h(
      "footer",
      {},
      row(
        h("strong", {}, session.authentication ? session.user : t("Authentication is off")),
        session.csrf && button(t("Sign out"), signOut, "quiet"),
      ),
      preferences(),
    ),
  ];
}

async function show() {
  visit.abort();
  if (!session.user) return;
  const { signal } = (visit = new AbortController());
  const { page, query } = here();
  const view = PAGES.get(page) ?? (async () => [heading(t("Not found")), empty(t("There is no such page."))]);
  const focused =
    main.contains(document.activeElement) && page === lastPage && document.activeElement?.getAttribute("name");
  fill(menu, menuItems(page));
  openMenu(false);
  main.ariaBusy = "true";
  const content = await view(query, signal).catch((error) => [
    heading(t("This page cannot be shown")),
    notice("bad", messageOf(error)),
    row(button(t("Try again"), refresh)),
  ]);
  if (signal.aborted) return;
  fill(main, content);
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1")?.textContent} · Confluo`;
  // A filter keeps the focus. Anything else hands it to the new page, for keyboards and screen readers.
  const again = focused && main.querySelector(`[name="${CSS.escape(focused)}"]`);
  (again instanceof HTMLElement ? again : main).focus({ preventScroll: true });
  if (page !== lastPage) scrollTo(0, 0);
  lastPage = page;
}

const brand = () =>
  h("a", { class: "brand", href: href("") }, h("img", { src: "console/icon.svg", alt: "" }), "Confluo");

/** @param {Api.Session} signedIn */
function enter(signedIn) {
  Object.assign(session, signedIn);
  const find = h(
    "form",
    { role: "search", onsubmit: (event) => (event.preventDefault(), go(href("search", { q: searchBox.value }))) },
    searchBox,
  );
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, t("Skip to the content"));
  fill(document.body, [
    skip,
    h("div", { class: "frame" }, h("aside", {}, row(brand(), menuButton), find, menu), main),
    toasts,
  ]);
  return show();
}

async function leave() {
  session.user = "";
  visit.abort();
  document.title = `${t("Sign in")} · Confluo`;
  fill(document.body, h("main", { class: "entrance" }, brand(), await signIn(enter), preferences()));
  document.querySelector("input")?.focus();
}

document.documentElement.lang = language;
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
addEventListener("hashchange", () => {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  show();
});
addEventListener("signed-out", () => session.user && leave());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || (event.target instanceof Element && event.target.matches("input, textarea, select"))) return;
  event.preventDefault();
  searchBox.focus();
});

try {
  /** @type {Maybe<Api.Session>} */
  const found = await get(["session"]).catch(unless(401));
  await (found ? enter(found) : leave());
} catch (error) {
  fill(document.body, h("main", { class: "entrance" }, brand(), notice("bad", messageOf(error))));
}
