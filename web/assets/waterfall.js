// Adds collapsing, keys and details in place to the waterfall. Without it, each row is a link to its span's page.

const ROWS_IN_A_PAGE = 20;
const LOOK_EVERY_MS = 2000;

/** @param {string} id */
function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

const [tree, panel] = [element("spans"), element("panel")];
let blocks = [...tree.querySelectorAll("div")];
let rows = [...tree.querySelectorAll("a")];
/** @type {HTMLAnchorElement | undefined} */
let current = rows[0];
/** @type {HTMLAnchorElement | undefined} The row whose details are wanted. */
let chosen;
let isLoading = false;

/** @param {HTMLAnchorElement} row */
const level = (row) => Number(row.ariaLevel);

/** @param {HTMLAnchorElement} row */
const parentOf = (row) => rows.slice(0, rows.indexOf(row)).findLast((above) => level(above) < level(row));

/** Hides exactly the rows that are below a collapsed one. */
function layOut() {
  let hiddenBelow = Infinity;
  for (const row of rows) {
    const hidden = level(row) > hiddenBelow;
    if (!hidden) hiddenBelow = row.ariaExpanded === "false" ? level(row) : Infinity;
    if (row.hidden !== hidden) row.hidden = hidden;
  }
  for (const block of blocks) {
    block.style.setProperty("--rows", String(block.querySelectorAll("a:not([hidden])").length));
  }
  if (current?.hidden) makeCurrent(rows.slice(0, rows.indexOf(current)).findLast((row) => !row.hidden));
}

/**
 * @param {HTMLAnchorElement[]} some
 * @param {boolean} expanded
 */
function setExpanded(some, expanded) {
  for (const row of some) if (row.ariaExpanded) row.ariaExpanded = String(expanded);
  layOut();
}

/** @param {HTMLAnchorElement | undefined} row */
function makeCurrent(row) {
  if (!row) return;
  if (current) current.tabIndex = -1;
  current = row;
  row.tabIndex = 0;
}

/** @param {HTMLAnchorElement | undefined} row */
function goTo(row) {
  if (!row) return;
  if (row.hidden) {
    let below = level(row);
    const isAncestor = (/** @type {HTMLAnchorElement} */ above) => level(above) < below && (below = level(above));
    setExpanded(rows.slice(0, rows.indexOf(row)).reverse().filter(isAncestor), true);
  }
  makeCurrent(row);
  row.focus({ preventScroll: true });
  choose(row);
  row.scrollIntoView({ block: "nearest" });
}

/** @param {HTMLAnchorElement | undefined} row */
function choose(row) {
  if (chosen) chosen.ariaSelected = null;
  chosen = row;
  if (row) row.ariaSelected = "true";
  else panel.replaceChildren(...legend);
  history.replaceState(null, "", location.pathname + (row ? `#${row.id}` : ""));
  if (!isLoading) void loadDetails();
}

/** One request at a time, however fast the keys come. */
async function loadDetails() {
  isLoading = true;
  for (let asked; chosen && asked !== chosen; ) {
    asked = chosen;
    const reply = fetch(asked.href, { signal: AbortSignal.timeout(30_000) });
    const html = await reply.then((page) => page.text()).catch(() => "");
    const details = new DOMParser().parseFromString(html, "text/html").querySelector("#details, .empty");
    if (asked !== chosen) continue;
    panel.replaceChildren(details ?? "The gate did not answer.", closeButton);
    asked.scrollIntoView({ block: "nearest" });
  }
  isLoading = false;
}

function closeDetails() {
  choose(undefined);
  current?.focus();
}

function goToNextError() {
  const after = chosen ? rows.indexOf(chosen) + 1 : 0;
  goTo([...rows.slice(after), ...rows.slice(0, after)].find((row) => row.classList.contains("failed")));
}

/**
 * @param {HTMLAnchorElement} row
 * @param {number} distance in rows that are shown
 */
function move(row, distance) {
  const shown = rows.filter((other) => !other.hidden);
  goTo(shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(row) + distance))]);
}

/** @type {Record<string, (row: HTMLAnchorElement) => void>} */
const KEYS = {
  ArrowDown: (row) => move(row, 1),
  ArrowUp: (row) => move(row, -1),
  PageDown: (row) => move(row, ROWS_IN_A_PAGE),
  PageUp: (row) => move(row, -ROWS_IN_A_PAGE),
  Home: (row) => move(row, -Infinity),
  End: (row) => move(row, Infinity),
  ArrowLeft: (row) => (row.ariaExpanded === "true" ? setExpanded([row], false) : goTo(parentOf(row))),
  ArrowRight: (row) => (row.ariaExpanded === "true" ? move(row, 1) : setExpanded([row], true)),
};

tree.addEventListener("keydown", (event) => {
  const action = KEYS[event.key];
  if (!action || !current || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action(current);
});
tree.addEventListener("focusin", (event) => makeCurrent(rows.find((row) => row === event.target)));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && chosen) closeDetails();
  if (event.key === "e" && !event.altKey && !event.ctrlKey && !event.metaKey) goToNextError();
});

// Links to a span come from the rows, from the attempts, and from a tool call's details.
document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const href = event.target.closest("a")?.getAttribute("href");
  const row = href ? rows.find((other) => other.getAttribute("href") === href) : undefined;
  if (!row) return;
  event.preventDefault();
  if (event.target.tagName === "I" && row.ariaExpanded) setExpanded([row], row.ariaExpanded === "false");
  else goTo(row);
});

const closeButton = Object.assign(document.createElement("button"), { className: "quiet close", textContent: "Close" });
closeButton.addEventListener("click", closeDetails);
element("collapse").addEventListener("click", () => setExpanded(rows, false));
element("expand").addEventListener("click", () => setExpanded(rows, true));
element("next-error").addEventListener("click", goToNextError);
element("tools").hidden = element("keys").hidden = false;
const legend = [...panel.childNodes];

/**
 * The story is in the agent's steps and the gate's results, so what is inside a check starts folded.
 * @param {Map<string, string | null>} wasExpanded by id, of the rows that were shown before
 */
function setUpRows(wasExpanded) {
  for (const row of rows) {
    row.tabIndex = row === current ? 0 : -1;
    if (row.ariaExpanded) row.ariaExpanded = wasExpanded.get(row.id) ?? String(!row.matches(":is(.verify, .claim, .advice):not(.d0)"));
  }
  layOut();
}

/** Takes in the spans that have arrived since, and leaves the visitor where they are. */
async function takeNewSpans() {
  const overview = element("overview");
  const reply = await fetch(`${location.pathname}?unless=${overview.dataset["spans"]}`, { signal: AbortSignal.timeout(30_000) });
  if (reply.status !== 200) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const [wasExpanded, hadFocus] = [new Map(rows.map((row) => [row.id, row.ariaExpanded])), tree.contains(document.activeElement)];
  for (const part of ["#overview", ".ticks"]) document.querySelector(part)?.replaceWith(page.querySelector(part) ?? "");
  element("next-error").toggleAttribute("disabled", page.querySelector(".span.failed") === null);
  tree.replaceChildren(...(page.getElementById("spans")?.childNodes ?? []));
  [blocks, rows] = [[...tree.querySelectorAll("div")], [...tree.querySelectorAll("a")]];
  const same = (/** @type {HTMLAnchorElement | undefined} */ old) => rows.find((row) => row.id === old?.id);
  [current, chosen] = [same(current) ?? rows[0], same(chosen)];
  if (chosen) chosen.ariaSelected = "true";
  setUpRows(wasExpanded);
  if (hadFocus) current?.focus({ preventScroll: true });
}

const goToAddress = () => goTo(rows.find((row) => `#${row.id}` === location.hash));

setUpRows(new Map());
tree.classList.add("interactive");
goToAddress();
addEventListener("hashchange", goToAddress);
while ("arriving" in element("overview").dataset) {
  await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
  if (!document.hidden) await takeNewSpans().catch(() => undefined);
}

export {};
