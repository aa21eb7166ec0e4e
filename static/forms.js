// Makes forms send once. It is not deferred, as a double click's second half can come early.
(() => {
  const DOUBLE_CLICK_MS = 800;
  const DOUBLE_CLICK_PIXELS = 8;

  // The first click may have loaded another page, with another button under the pointer.
  document.addEventListener("click", (event) => {
    if (event.target.closest("button")?.form?.method !== "post" || !event.detail) return;
    const now = { at: Date.now(), x: event.screenX, y: event.screenY };
    const last = JSON.parse(sessionStorage.getItem("click"));
    const isNear = last && Math.hypot(now.x - last.x, now.y - last.y) < DOUBLE_CLICK_PIXELS;
    if (isNear && now.at - last.at < DOUBLE_CLICK_MS) event.preventDefault();
    else if (event.target.closest("form").checkValidity()) sessionStorage.setItem("click", JSON.stringify(now));
  }, true);

  let sent = null;
  document.addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    if (sent === event.target) event.preventDefault();
    sent = event.target;
  });
  addEventListener("pageshow", () => (sent = null));

  document.addEventListener("change", ({ target }) => {
    if (!target.dataset.ticks) return;
    for (const box of target.form.querySelectorAll(`input[name=${target.dataset.ticks}]`)) box.checked = target.checked;
  });

  // Empty fields would only lengthen the address.
  document.addEventListener("formdata", ({ target, formData }) => {
    if (target.method !== "get") return;
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  }, true);
})();
