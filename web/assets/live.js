// Reads the page again for as long as it asks for that, and changes only what differs.

const PAUSE_AFTER_FAILURE_MS = 5000;

/**
 * Keeps focus, scrolling, typed text and open details wherever the page around them has stayed the same.
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element) || shown.tagName !== fresh.tagName || shown.id !== fresh.id) {
    shown.replaceWith(fresh);
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const kept = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...shown.children]) if (child.id && !kept.has(child.id)) child.remove();
  const present = new Set([...shown.children].map((child) => child.id));
  /** @type {ChildNode | null} */
  let next = shown.firstChild;
  // A row with an id is matched by that, so one that comes in above it leaves the focus where it is.
  for (const child of [...fresh.childNodes]) {
    const id = idOf(child);
    const before = id ? (present.has(id) && document.getElementById(id)) : (!idOf(next) && next);
    if (before === next && next) next = next.nextSibling;
    else shown.insertBefore(before || child, next);
    if (before) update(before, child);
  }
  while (next) {
    const extra = next;
    next = extra.nextSibling;
    extra.remove();
  }
}

/** @param {ChildNode | null} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * @param {HTMLElement} main
 * @returns {Promise<boolean>} whether the gate answered
 */
async function refresh(main) {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
  if (reply.status >= 500) return false;
  if (reply.redirected) {
    delete main.dataset["refresh"];
    location.replace(reply.url);
    return true;
  }
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const fresh = page.querySelector("main");
  if (!fresh) return false;
  document.title = page.title;
  update(main, fresh);
  return true;
}

const main = document.querySelector("main");
while (main?.dataset["refresh"]) {
  await pause(Number(main.dataset["refresh"]));
  const isSelecting = getSelection()?.type === "Range";
  if (document.hidden || isSelecting) continue;
  if (!(await refresh(main).catch(() => false))) await pause(PAUSE_AFTER_FAILURE_MS);
}

export {};
