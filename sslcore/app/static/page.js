// What every page needs in the browser: one effect for each gesture, downloads, and an outbox for label keys.

const banner = Object.assign(document.createElement("p"), { className: "ssl-banner", role: "alert", hidden: true });
banner.onclick = () => warn("");
document.body.append(banner);

function warn(words) {
  Object.assign(banner, { textContent: words, hidden: !words });
}

// A double click is one click, except where people click quickly on purpose.
const QUICK = "[data-testid=stNumberInput], [data-testid=stPagination], [data-testid=stDataFrame], .ssl-plot, .st-key-presenter";
window.addEventListener("click", (event) => {
  if (event.detail < 2 || event.target.closest(QUICK)) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

// Streamlit makes a history entry of every change to the URL. Back should take back one gesture.
let hasGesture = false;
for (const name of ["pointerdown", "keydown"]) window.addEventListener(name, () => (hasGesture = true), { capture: true });
window.addEventListener("popstate", () => (hasGesture = false));
const pushState = history.pushState.bind(history);
history.pushState = (state, title, url) => {
  const isNewEntry = hasGesture || new URL(url, location.href).pathname !== location.pathname;
  hasGesture = false;
  (isNewEntry ? pushState : history.replaceState.bind(history))(state, title, url);
};

// A list that a person closes lets go of the keys.
window.addEventListener("keydown", ({ key }) => ["Enter", "Escape"].includes(key) && releaseList(), { capture: true });
window.addEventListener("pointerdown", ({ target }) => target.closest("[data-testid=stSelectbox] button") && releaseList(), { capture: true });
window.addEventListener("pointerup", ({ target }) => target.closest("[role=option]") && releaseList(), { capture: true });
function releaseList() {
  const field = document.activeElement;
  if (field.closest("[data-testid=stSelectbox]") && field.ariaExpanded === "true") setTimeout(() => field.blur(), 50);
}

// The server's late answer to an Escape shuts a menu that was opened since, until its next answer. The menu is wanted
// all that time.
let wantedMenu = null;
window.addEventListener("click", ({ detail, target }) => {
  if (detail < 2) wantedMenu = target.closest("[data-testid=stPopoverButton][aria-expanded=false]");
}, { capture: true });
window.addEventListener("keydown", ({ key }) => key === "Escape" && (wantedMenu = null), { capture: true });
const isMenuWanted = () => Boolean(wantedMenu?.isConnected);

// The Classes menu is opened to type in. Its field can take a moment to load.
window.addEventListener("click", (event) => event.target.closest(".st-key-classes-menu [data-testid=stPopoverButton]") && focusMenu(200));
function focusMenu(tries) {
  if (!tries || document.activeElement.closest("[data-testid=stPopoverBody] input")) return;
  document.querySelector("[data-testid=stPopoverBody] [data-testid=stTextInput] input")?.focus();
  setTimeout(focusMenu, 15, tries - 1);
}

// The buttons of downloads.py.
window.addEventListener("click", async (event) => {
  const button = event.target.closest("[class*=st-key-download-] button");
  if (!button) return;
  event.stopPropagation();
  if (button.ariaBusy || event.detail > 1) return;
  const [, token] = button.closest("[class*=st-key-download-]").className.match(/download-(\w+)/);
  button.ariaBusy = "true";
  warn("");
  try {
    const response = await fetch(`${location.origin}/sslcore/download/${token}`, { method: "POST" });
    if (!response.ok) throw new Error(await response.text());
    const [href, download] = [URL.createObjectURL(await response.blob()), decodeURIComponent(response.headers.get("File-Name"))];
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
  } catch (error) {
    warn(`The download failed. ${error.message}`);
  }
  button.ariaBusy = null;
}, { capture: true });

// Keys stay here, also through a reload, until the server has said that they are stored.
const RETRY_MILLISECONDS = 1000;
const outbox = {
  unsaved: JSON.parse(sessionStorage.sslcoreUnsaved ?? "[]"),
  stored: [], // each with the revision of the labels that has it
  trouble: "",
  said: "",
  send(action) {
    outbox.unsaved.push(action);
    outbox.said = "";
    announce();
    flush();
  },
};

function announce(refused = []) {
  sessionStorage.sslcoreUnsaved = JSON.stringify(outbox.unsaved);
  const count = outbox.unsaved.length;
  const waiting = `${count} ${count === 1 ? "key is" : "keys are"} not saved yet. ${outbox.trouble} Keep this tab open: it keeps trying.`;
  warn(outbox.trouble ? waiting : refused.length ? `Not saved: ${refused.join(" ")}` : "");
  window.dispatchEvent(new Event("sslcore-outbox"));
}

let isSending = false;
async function flush() {
  if (isSending || !outbox.unsaved.length) return;
  isSending = true;
  const { project } = outbox.unsaved[0];
  const actions = outbox.unsaved.filter((action) => action.project === project);
  const request = { method: "POST", body: JSON.stringify(actions), signal: AbortSignal.timeout(20_000) };
  const answer = await fetch(`${location.origin}/sslcore/keys/${project}`, request)
    .then((response) => response.json())
    .catch(() => ({ error: "The server cannot be reached." }));
  outbox.trouble = answer.error ?? "";
  if (!answer.error) {
    outbox.unsaved = outbox.unsaved.filter((action) => !actions.includes(action));
    outbox.stored = [...outbox.stored, ...actions.map((action) => ({ ...action, revision: answer.revision }))].slice(-500);
    outbox.said = answer.said;
  }
  announce(answer.refused);
  setTimeout(() => ((isSending = false), flush()), answer.error ? RETRY_MILLISECONDS : 0);
}

window.addEventListener("beforeunload", (event) => outbox.unsaved.length && event.preventDefault());
flush();

export { isMenuWanted, outbox };
