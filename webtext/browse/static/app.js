// The server renders every page. This adds keys, marks, and updates without a reload.

const { root } = document.body.dataset;
const HEARTBEAT_MS = 2000;
const narrow = matchMedia("(max-width: 52rem)");
let loading = null; // the AbortController of the request under way
let nextPreview = null; // what a slider asked for meanwhile

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

function showError(message) {
  $("#toast").textContent = message;
  $("#toast").hidden = !message;
}

/** Shows the page at `url`. With `partly`, only its regions change, so that a field keeps its focus. */
async function load(url, { partly = false, push = false, scroll = null } = {}) {
  loading?.abort();
  const own = (loading = new AbortController());
  document.documentElement.ariaBusy = "true";
  try {
    const response = await fetch(url, { signal: own.signal });
    const text = await response.text();
    if (!response.headers.get("Content-Type").startsWith("text/html")) return showError(text);
    const page = new DOMParser().parseFromString(text, "text/html");
    if (push) history.replaceState({ scroll: scrollY }, "");
    history[push ? "pushState" : "replaceState"](null, "", url);
    document.title = page.title;
    const isSameBuild = page.body.dataset.version === document.body.dataset.version;
    if (partly && isSameBuild && $("[data-region]", page)) replaceRegions(page);
    else replacePage(page);
    if (scroll !== null) scrollTo(0, scroll);
    showError("");
  } catch (error) {
    if (error.name !== "AbortError") showError("The server has stopped. Run webtext browse again.");
  } finally {
    if (loading === own) finishLoading();
  }
}

function finishLoading() {
  loading = document.documentElement.ariaBusy = null;
  const url = nextPreview ?? ($("[data-scanning]") && $("#toast").hidden && location.href);
  nextPreview = null;
  if (url) load(url, { partly: true });
}

function replacePage(page) {
  foldDrawers(page);
  document.body.replaceWith(page.body);
}

function replaceRegions(page) {
  foldDrawers(page);
  const focused = document.activeElement;
  for (const region of $$("[data-region]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || (region.contains(focused) && focused.matches("input, select"))) continue;
    $$("details", region).forEach((each, index) => $$("details", fresh)[index]?.toggleAttribute("open", each.open));
    region.replaceWith(fresh);
  }
  const href = focused.isConnected ? null : focused.getAttribute("href");
  if (href) $(`a[href="${CSS.escape(href)}"]`)?.focus({ preventScroll: true });
}

function foldDrawers(page) {
  for (const drawer of $$(".drawer", page)) drawer.open = !narrow.matches;
}

function addressOf(form) {
  const kept = new Set($$("[data-keep]", form).map((field) => field.name));
  const fields = [...new FormData(form)].filter(([name, value]) => value || kept.has(name));
  return `${form.action}?${new URLSearchParams(fields)}`;
}

/** One request at a time, so that a slider that is being dragged gets answers as it goes. */
function preview(form) {
  if (loading) nextPreview = addressOf(form);
  else load(addressOf(form), { partly: true });
}

async function mark(button) {
  const holder = button.closest("[data-id]");
  const advances = button.closest("[data-advance]");
  if (advances && document.documentElement.ariaBusy) return; // the next document is not on the screen yet
  if (advances) document.documentElement.ariaBusy = "true";
  const label = button.ariaPressed === "true" ? null : JSON.parse(button.dataset.label);
  try {
    const body = JSON.stringify({ id: holder.dataset.id, label });
    const response = await fetch(`${root}marks`, { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
  } catch (error) {
    document.documentElement.ariaBusy = null;
    return showError(`The mark was not saved: ${error.message}`);
  }
  for (const each of $$("[aria-pressed]", holder)) each.ariaPressed = String(each === button && label !== null);
  if (advances) {
    const url = new URL(location);
    url.searchParams.delete("train");
    load(url, { scroll: 0 });
  }
}

function moveBy(step) {
  const entries = $$("[data-entry]");
  const place = entries.findIndex((entry) => entry.contains(document.activeElement));
  const next = entries[Math.max(0, Math.min(place + step, entries.length - 1))];
  next?.querySelector("a").focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

addEventListener("click", async (event) => {
  const target = event.target.closest("a[href], [data-label], [data-copy]");
  if (!target || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  if (target.matches("[data-label]")) return mark(target);
  if (target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
  } else if (!target.hash && !target.hasAttribute("download")) {
    event.preventDefault();
    nextPreview = null;
    load(target.href, { push: true, scroll: 0 });
  }
});

addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.matches("[data-live]")) preview(event.target);
  else load(addressOf(event.target), { push: true, scroll: 0 });
});

addEventListener("input", ({ target }) => {
  if (!target.matches("[data-live] *")) return;
  const slider = target.closest(".slider");
  target.form.near.value = (slider && $("[name]", slider).name.split("select.max_")[1]) ?? "";
  if (!slider) return;
  for (const other of $$("input", slider)) if (other !== target) other.value = target.value;
  if (target.value) preview(target.form);
});

addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit], [data-live] :not(.slider *)")) target.form.requestSubmit();
});

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.metaKey || event.ctrlKey || event.altKey) return;
  if (target.matches("input, select")) {
    if (key !== "Escape") return;
    event.preventDefault();
    target.blur();
  }
  if (key === "j" || key === "k") return moveBy(key === "j" ? 1 : -1);
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const entry = target.closest("[data-entry]");
  const control = (entry && $(selector, entry)) ?? $(`${selector}:not([data-entry] *)`);
  if (!control || event.repeat) return;
  event.preventDefault();
  if (control.matches("input")) control.select();
  else control.click();
  if (entry?.contains(control)) moveBy(1);
});

addEventListener("popstate", ({ state }) => {
  if (!location.hash) load(location.href, { scroll: state?.scroll ?? 0 });
});

// A rebuild or a takedown must not leave old text on the screen.
async function checkVersion() {
  if (document.hidden || loading) return;
  const response = await fetch(`${root}version`).catch(() => null);
  if (response?.ok && (await response.text()) !== document.body.dataset.version && !loading) load(location.href);
}

setInterval(checkVersion, HEARTBEAT_MS);
addEventListener("pageshow", checkVersion);
document.addEventListener("visibilitychange", checkVersion);
narrow.addEventListener("change", () => foldDrawers(document));
foldDrawers(document);
finishLoading();
