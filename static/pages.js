// What every page needs beside htmx: live updates that disturb nobody, and forms that send once.
(() => {
  // The form token differs on every request, and is no news.
  const withoutTokens = (html) => html.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
  const FOCUSABLE = "a, button, summary, [tabindex]";
  const page = () => document.getElementById("page");
  let shown = null;
  let kept = null;

  function isEdited(field) {
    if (field.options) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((each) => each.defaultSelected));
    return field.value !== field.defaultValue && field.type !== "checkbox" || field.checked !== field.defaultChecked;
  }

  document.addEventListener("htmx:beforeRequest", (event) => {
    const typing = [...page().querySelectorAll("input, select, textarea")].some(isEdited) || document.activeElement.matches("input, select, textarea, canvas");
    const busy = document.hidden || typing || String(getSelection());
    if (event.detail.elt === page() && event.detail.target === page() && busy) event.preventDefault();
  });

  document.addEventListener("htmx:beforeSwap", (event) => {
    if (event.detail.target !== page()) return;
    const content = withoutTokens(event.detail.serverResponse);
    if (content === shown || !event.detail.xhr.responseURL.startsWith(location.origin + location.pathname)) {
      event.detail.shouldSwap = false;
    }
    if (!event.detail.shouldSwap) return;
    shown = content;
    const all = (selector) => [...page().querySelectorAll(selector)];
    kept = {
      opened: all("details[id]").map((each) => [each.id, each.open]),
      scrolled: all(".follow").filter((log) => !isAtEnd(log)).map((log) => [log.id, log.scrollTop]),
      sideways: all(".scroll").map((each) => each.scrollLeft),
      focused: all(FOCUSABLE).indexOf(document.activeElement),
    };
  });

  document.addEventListener("htmx:afterSwap", () => {
    if (!kept) return;
    for (const [id, open] of kept.opened) document.getElementById(id)?.toggleAttribute("open", open);
    followLogs();
    for (const [id, top] of kept.scrolled) document.getElementById(id)?.scrollTo(0, top);
    page().querySelectorAll(".scroll").forEach((each, place) => (each.scrollLeft = kept.sideways[place] ?? 0));
    page().querySelectorAll(FOCUSABLE)[kept.focused]?.focus({ preventScroll: true });
    kept = null;
    document.dispatchEvent(new Event("paceline:updated"));
  });

  const isAtEnd = (log) => log.scrollTop + log.clientHeight >= log.scrollHeight - 20;
  function followLogs() {
    for (const log of document.querySelectorAll(".follow")) log.scrollTop = log.scrollHeight;
  }
  followLogs();

  document.addEventListener("change", ({ target }) => {
    if (!target.dataset.ticks) return;
    for (const box of target.form.querySelectorAll(`input[name=${target.dataset.ticks}]`)) box.checked = target.checked;
  });

  let sent = null;
  document.addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    if (sent === event.target) event.preventDefault();
    sent = event.target;
  });
  addEventListener("pageshow", () => (sent = null));

  // Empty fields would only lengthen the address.
  document.addEventListener("formdata", ({ target, formData }) => {
    if (target.method !== "get") return;
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  }, true);
})();
