// Keeps a page current: fetches it again, and swaps its content in when that has changed.
(() => {
  const PAUSE_MS = 4000;
  const main = document.querySelector("main[data-live]");
  if (!main) return;

  // The form token differs on every request, and is no news.
  const withoutTokens = (html) => html.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
  let shown = null;

  async function refresh() {
    if (document.hidden || String(getSelection())) return;
    const answer = await fetch(location.href);
    if (!answer.ok) return;
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const fresh = page.querySelector("main");
    const content = withoutTokens(fresh.innerHTML);
    if (content === shown) return;
    shown = content;
    for (const open of main.querySelectorAll("details[open][id]")) {
      page.getElementById(open.id)?.setAttribute("open", "");
    }
    main.replaceChildren(...fresh.childNodes);
    document.dispatchEvent(new Event("paceline:updated"));
  }

  async function keepRefreshing() {
    // A server that is restarting is simply asked again.
    await refresh().catch(() => {});
    setTimeout(keepRefreshing, PAUSE_MS);
  }
  setTimeout(keepRefreshing, PAUSE_MS);
})();
