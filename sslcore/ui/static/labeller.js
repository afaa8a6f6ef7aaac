// Keyboard labelling. The queue advances here, at once, so keys can outrun the server: each action names its
// image, and is sent again until the server reports it saved.

const VISIBLE = 4; // the current image and those shown after it, which the server may not reorder
const KEYS = [..."1234567890"];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function act(state, kind, label) {
  const item = state.line.shift();
  if (!item) return;
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  state.done.set(item.path, id);
  state.past.push({ item, id });
  if (label && !state.classes.some((each) => each.name === label)) state.classes.push({ name: label });
  send(state, { id, kind, path: item.path, label });
}

function undo(state) {
  const last = state.past.pop();
  if (!last) return;
  state.done.delete(last.item.path);
  state.line.unshift(last.item);
  send(state, { id: `undo-${last.id}`, kind: "undo", batch: last.id });
}

function send(state, action) {
  state.unsaved.push(action);
  state.post("actions", [...state.unsaved]);
  render(state);
}

function merge(state, data) {
  const offered = new Map(data.queue.map((item) => [item.path, item]));
  state.unsaved = state.unsaved.filter((action) => !data.saved.includes(action.id));
  if (!state.unsaved.length) {
    state.classes = data.classes;
    for (const path of state.done.keys()) if (!offered.has(path)) state.done.delete(path);
  }
  const pinned = state.data?.queueName === data.queueName ? state.line.slice(0, VISIBLE) : [];
  const line = new Map([...pinned, ...data.queue].map((item) => [item.path, item]));
  state.line = [...line.values()].filter((item) => !state.done.has(item.path));
  state.data = data;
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
  part("image").hidden = !item;
  part("empty").hidden = Boolean(item);
  part("empty").textContent = state.data.emptyText;
  if (item && part("image").alt !== item.path) Object.assign(part("image"), { src: item.preview, alt: item.path });
  state.preloaded = next.slice(0, VISIBLE).map((each) => make("img", { src: each.preview }));
  part("path").textContent = item?.path ?? "";
  part("reason").textContent = item?.reason ?? "";
  part("status").textContent = state.unsaved.length ? "Saving…" : state.data.status;
  const [coming, nearest] = [next.slice(0, VISIBLE - 1), item?.nearest ?? []];
  show("next", coming.map((each) => each.path), () => coming.map(thumbnail));
  show("nearest", nearest, () => nearest.map(thumbnail));
  part("nearest").parentElement.hidden = !nearest.length;
  show("names", state.classes, () => state.classes.map((each) => make("option", { value: each.name })));
  show("choices", [state.classes, item?.guess], () => state.classes.map(({ name, colour }, index) => make(
    "button",
    { className: name === item?.guess ? "ssl-guess" : "", style: `--class:${colour}`, onclick: () => act(state, "label", name) },
    make("kbd", {}, KEYS[index] ?? ""), make("span", {}, name),
  )));
  part("accept").hidden = !item?.guess;
}

function wire(state) {
  const part = (name) => state.root.querySelector(`[data-part=${name}]`);
  const commands = {
    accept: () => state.line[0]?.guess && act(state, "label", state.line[0].guess),
    skip: () => act(state, "skip"),
    exclude: () => act(state, "exclude"),
    undo: () => undo(state),
    name: () => part("name").focus(),
    image: () => {
      if (!state.line[0]) return;
      part("full").firstElementChild.src = state.line[0].full;
      part("full").showModal();
    },
  };
  const shortcuts = { Enter: "accept", s: "skip", x: "exclude", z: "undo", Backspace: "undo", n: "name", f: "image" };
  for (const [name, command] of Object.entries(commands)) part(name).onclick = command;
  part("full").onclick = () => part("full").close();
  part("name").onkeydown = (event) => {
    const name = event.target.value.trim().normalize();
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    if (event.key === "Enter" && name) act(state, "label", name);
    event.target.value = "";
    event.target.blur();
  };
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("input, textarea, select, [role=dialog], [role=listbox]");
    if (isTyping || event.repeat || event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z")) return;
    if (event.key === "Enter" && event.target.matches(":is(button, a, summary):focus-visible") && state.tabbed) return;
    state.tabbed = event.key === "Tab";
    const digit = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key; // by position: some layouts need Shift for digits
    const chosen = state.classes[KEYS.indexOf(digit)];
    const command = commands[shortcuts[event.key] ?? shortcuts[event.key.toLowerCase()]];
    if (!chosen && !command) return;
    event.preventDefault();
    const wasOpen = part("full").open;
    part("full").close();
    if (chosen) act(state, "label", chosen.name);
    else if (!(wasOpen && command === commands.image)) command();
  }, { signal: state.leaving.signal });
  window.addEventListener("beforeunload", (event) => state.unsaved.length && event.preventDefault(), { signal: state.leaving.signal });
}

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".ssl-labeller");
  if (!root.state) {
    root.state = { root, line: [], past: [], unsaved: [], done: new Map(), leaving: new AbortController() };
    wire(root.state);
  }
  root.state.post = setStateValue;
  merge(root.state, data);
  render(root.state);
  return () => {
    root.state.leaving.abort();
    delete root.state;
  };
}
