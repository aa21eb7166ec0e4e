// Keeps a page up to date without disturbing its reader, and says so when it cannot.
import { labelCells } from "./tables.js";

const EVERY_MS = 4000;
const MESSAGE_MS = { success: 12000, error: 60000 };
const FIELDS = "input, select, textarea";
const page = document.getElementById("page");
const trouble = document.getElementById("trouble");
const user = page.dataset.user;
let updatedAt = new Date();

function prepare(root) {
  labelCells(root);
  // An id keeps one form from being turned into another, with what was typed into it.
  for (const form of root.querySelectorAll("form[action]")) form.id ||= `form${form.getAttribute("action").replace(/\W/g, "-")}`;
}

function isEdited(field) {
  if (field.options) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((each) => each.defaultSelected));
  return field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

function show(fresh) {
  // All fields of a form in use stay, since its hidden ones say what its user has seen.
  const inUse = new Set([...page.querySelectorAll(FIELDS)].filter((f) => isEdited(f) || f === document.activeElement).map((f) => f.form));
  const following = [...page.querySelectorAll(".follow")].filter((log) => log.scrollTop + log.clientHeight >= log.scrollHeight - 20);
  const isSameChart = (old, next) => old.matches("figure.chart") && ["source", "proposed"].every((key) => old.dataset[key] === next.dataset[key]);
  prepare(fresh);
  Idiomorph.morph(page, fresh, {
    callbacks: {
      beforeNodeMorphed: (old, next) => !old.matches || !(isSameChart(old, next) || (old.matches(FIELDS) && inUse.has(old.form))),
      beforeAttributeUpdated: (name, node) => !(name === "open" && node.matches("details")),
    },
  });
  following.forEach(follow);
  document.dispatchEvent(new Event("paceline:updated"));
}

// Returns what is wrong, if anything.
async function update() {
  const answer = await fetch(location.href, { headers: { "Paceline-Live": "1" }, cache: "no-store", signal: AbortSignal.timeout(10000) });
  if (answer.status >= 500) return "The server has a fault.";
  if (!answer.ok || answer.redirected) return "This page is gone, or you no longer have access to it.";
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("page");
  if (fresh.dataset.user !== user) return "You have been signed in or out elsewhere. Reload the page.";
  show(fresh);
  updatedAt = new Date();
}

async function keepUpdating() {
  if (!document.hidden) {
    const problem = await update().catch(() => "The server does not answer.");
    trouble.textContent = problem ? `${problem} What you see is from ${updatedAt.toLocaleTimeString()}.` : "";
    trouble.hidden = !problem;
  }
  if ("live" in page.dataset) setTimeout(keepUpdating, EVERY_MS);
}

function follow(log) {
  log.scrollTop = log.scrollHeight;
}

prepare(page);
page.querySelectorAll(".follow").forEach(follow);
if ("live" in page.dataset) {
  setTimeout(keepUpdating, EVERY_MS);
  // The page moves on, and a message about an earlier moment would contradict it.
  for (const message of document.querySelectorAll("[data-message]")) {
    setTimeout(() => message.remove(), message.matches(".error") ? MESSAGE_MS.error : MESSAGE_MS.success);
  }
}
