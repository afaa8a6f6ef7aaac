// Keyboard labelling. The queue advances here, at once, so keys can outrun the server: each action names its
// image, and waits in the page's outbox until it is stored.

const { isMenuWanted, outbox } = await import(`${location.origin}/sslcore/page.js`);

const VISIBLE = 4; // the current image and those shown after it, which the server may not reorder
const KEYS = [..."1234567890"];
const SHORTCUTS = { enter: "accept", s: "skip", x: "exclude", z: "undo", backspace: "undo", y: "redo", n: "name", f: "image" };
const items = new Map(); // by action, to bring an image back when that is undone

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// This tab's actions that the server's last picture does not have yet.
function inFlight({ project, revision }) {
  const actions = [...outbox.stored.filter((action) => action.revision > revision), ...outbox.unsaved];
  return actions.filter((action) => action.project === project);
}

// The project's history as it will be once those have arrived, and whether each of their images is then open.
function expected(data) {
  let [done, undone] = [data.done, data.undone];
  const [isOpen, classes] = [new Map(), [...data.classes]];
  for (const action of inFlight(data)) {
    const id = action.batch ?? action.id;
    const change = { id, item: items.get(id) };
    const without = (changes) => changes.filter((each) => each.id !== id);
    if (action.kind === "undo") [done, undone] = [without(done), [...without(undone), change]];
    else [done, undone] = [[...without(done), change], action.kind === "redo" ? without(undone) : []];
    if (action.path) isOpen.set(action.path, action.kind === "undo");
    const name = action.label?.toLowerCase();
    if (name && !classes.some((each) => each.name.toLowerCase() === name)) classes.push({ name: action.label });
  }
  return { done, undone, isOpen, classes };
}

function send(state, action, item) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  items.set(action.batch ?? id, item);
  outbox.send({ id, project: state.data.project, origin: state.data.origin, path: item?.path, ...action });
}

function act(state, kind, label) {
  if (state.line.length) send(state, { kind, label }, state.line[0]);
}

function step(state, kind) {
  const change = expected(state.data)[kind === "undo" ? "done" : "undone"].at(-1);
  if (!change) return;
  const item = items.get(change.id) ?? change.item;
  if (kind === "undo" && item) state.line.unshift(item);
  send(state, { kind, batch: change.id }, item);
}

function update(state, data = state.data) {
  const { isOpen, classes } = expected(data);
  const openRows = atob(data.open);
  const isOpenThere = (item) => item.imageIndex !== data.imageIndex || openRows.charCodeAt(item.row >> 3) & (128 >> (item.row & 7));
  const returned = state.data && data.returned !== state.data.returned && data.returned && data.undone.at(-1)?.item;
  const kept = state.data?.queueName === data.queueName ? [returned, ...state.line].filter(Boolean) : [];
  const offered = (line) => line.filter((item) => isOpen.get(item.path) ?? isOpenThere(item));
  const line = new Map([...offered(kept).slice(0, VISIBLE), ...offered(data.queue)].map((item) => [item.path, item]));
  Object.assign(state, { data, classes, line: [...line.values()] });
  render(state);
}

function status(data) {
  if (outbox.trouble) return `${outbox.unsaved.length} not saved yet.`;
  return inFlight(data).length ? "Saving…" : data.status;
}

function render(state) {
  const part = (name) => state.root.querySelector(`[data-part=${name}]`);
  const thumbnail = (item) => make("img", { src: item.thumbnail, alt: item.label ?? "", title: item.label ?? "", style: `--class:${item.colour}` });
  const [item, ...next] = state.line;
  const show = (name, values, children) => {
    const signature = JSON.stringify(values); // replacing a button under the pointer would swallow its click
    if (part(name).dataset.shown !== signature) part(name).replaceChildren(...children());
    part(name).dataset.shown = signature;
  };
  const guess = state.classes.find((each) => each.name === item?.guess)?.name;
  part("image").hidden = !item;
  part("empty").hidden = Boolean(item);
  part("empty").textContent = state.data.emptyText;
  if (item && part("image").alt !== item.path) Object.assign(part("image"), { src: item.preview, alt: item.path });
  state.preloaded = next.slice(0, VISIBLE).map((each) => make("img", { src: each.preview }));
  part("path").textContent = item?.path ?? "";
  part("reason").textContent = item?.reason ?? "";
  part("status").textContent = status(state.data);
  part("said").textContent = outbox.stored.at(-1)?.revision >= state.data.revision ? outbox.said : "";
  const [coming, nearest] = [next.slice(0, VISIBLE - 1), item?.nearest ?? []];
  show("next", coming.map((each) => each.path), () => coming.map(thumbnail));
  show("nearest", nearest, () => nearest.map(thumbnail));
  part("nearest").parentElement.hidden = !nearest.length;
  show("names", state.classes, () => state.classes.map((each) => make("option", { value: each.name })));
  show("choices", [state.classes, guess], () => state.classes.map(({ name, colour }, index) => make(
    "button",
    { className: name === guess ? "ssl-guess" : "", style: `--class:${colour}`, onclick: () => act(state, "label", name) },
    make("kbd", {}, KEYS[index] ?? ""), make("span", {}, name),
  )));
  part("accept").hidden = !guess;
}

// With a menu or a dialog open, a person who types means to type there, even before clicking its field.
function isTyping(event) {
  const menu = document.querySelector("[data-testid=stPopoverBody], [role=dialog], [role=listbox]");
  return Boolean(menu || isMenuWanted() || event.target.closest("input, textarea, select"));
}

function wire(state) {
  const part = (name) => state.root.querySelector(`[data-part=${name}]`);
  const options = { signal: state.leaving.signal };
  const commands = {
    accept: () => part("accept").hidden || act(state, "label", state.line[0].guess),
    skip: () => act(state, "skip"),
    exclude: () => act(state, "exclude"),
    undo: () => step(state, "undo"),
    redo: () => step(state, "redo"),
    name: () => part("name").focus(),
    image: () => {
      if (!state.line[0]) return;
      part("full").firstElementChild.src = state.line[0].full;
      part("full").showModal();
    },
  };
  for (const [name, command] of Object.entries(commands)) part(name).onclick = command;
  part("full").onclick = () => part("full").close();
  part("name").onkeydown = (event) => {
    const name = event.target.value.trim().normalize();
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    if (event.key === "Enter" && name) act(state, "label", name);
    event.target.value = "";
    event.target.blur();
  };
  // Ahead of the page's controls: one that was clicked last would keep Enter to itself.
  window.addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    const isChord = event.ctrlKey || event.metaKey;
    if (!key || event.repeat || event.altKey || (isChord && !"yz".includes(key)) || isTyping(event)) return;
    if (key === "enter" && event.target.matches(":is(button, a, summary):focus-visible") && state.tabbed) return;
    state.tabbed = key === "tab";
    const digit = event.code.match(/^Digit(\d)$/)?.[1] ?? key; // by position: some layouts need Shift for digits
    const chosen = state.classes[KEYS.indexOf(digit)];
    const command = commands[isChord && event.shiftKey ? "redo" : SHORTCUTS[key]];
    if (!chosen && !command) {
      if (/^\p{L}$/u.test(key)) commands.name(); // the start of a name, whose other letters must not act
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    const wasOpen = part("full").open;
    part("full").close();
    if (chosen) act(state, "label", chosen.name);
    else if (!(wasOpen && command === commands.image)) command();
  }, { ...options, capture: true });
  window.addEventListener("sslcore-outbox", () => update(state), options);
}

export default function ({ data, parentElement }) {
  const root = parentElement.querySelector(".ssl-labeller");
  if (!root.state) {
    root.state = { root, line: [], leaving: new AbortController() };
    wire(root.state);
  }
  update(root.state, data);
  return () => {
    // Streamlit also calls this when newer data overtakes a call, while the labeller stays on the page.
    if (root.isConnected || !root.state) return;
    root.state.leaving.abort();
    delete root.state;
  };
}
