// Plotly, updated in place: Streamlit's own chart is remounted on each refresh and loses zoom and lasso.

function loadPlotly() {
  window.sslcorePlotly ??= new Promise(function fetchScript(resolve) {
    const script = Object.assign(document.createElement("script"), { src: "/sslcore/plotly.js" });
    // The server may be restarting.
    Object.assign(script, { onload: () => resolve(window.Plotly), onerror: () => setTimeout(fetchScript, 2000, resolve) });
    document.head.append(script);
  });
  return window.sslcorePlotly;
}

function themed(json, element) {
  const style = getComputedStyle(element);
  const variable = /^var\((--st-[a-z-]+)\)$/;
  return JSON.parse(json, (key, value) =>
    /color|family/.test(key) && variable.test(value) ? style.getPropertyValue(value.match(variable)[1]).trim() : value);
}

async function draw(plot) {
  const Plotly = await loadPlotly();
  const state = plot.state;
  if (!state) return; // unmounted meanwhile
  const signature = [state.data.figure, getComputedStyle(plot).getPropertyValue("--st-text-color")].join();
  // Redrawing during a drag would cancel it, so that frame waits for the pointer to lift.
  if (state.dragging || signature === state.drawn || !plot.isConnected) return;
  if (state.drawn && state.isOffScreen) return;
  state.drawn = signature;
  state.gesture = false; // Plotly also reports selections that a redraw causes
  const figure = themed(state.data.figure, plot);
  // The lasso selects images, not an area: they stay highlighted as they move, and its outline goes.
  figure.layout.selections = [];
  figure.config.plotGlPixelRatio = Math.max(1, devicePixelRatio); // the default draws four times the screen's pixels
  if (state.zoom) [figure.layout.xaxis.range, figure.layout.yaxis.range] = [[...state.zoom.x], [...state.zoom.y]];
  const drawing = Plotly.react(plot, figure);
  if (state.data.interactive && !state.listening) listen(plot);
  await drawing;
}

// Null is the whole map. Only a person's own zooming is passed on: maps of different sizes would otherwise answer
// each other's adjustments for ever.
function shareZoom(plot, zoom) {
  const { link } = plot.state.data;
  const change = zoom ? { "xaxis.range": zoom.x, "yaxis.range": zoom.y } : { "xaxis.autorange": true, "yaxis.autorange": true };
  for (const each of document.querySelectorAll(".ssl-plot")) {
    const { state } = each;
    if (!each.layout || !(each === plot || (link && state?.data.link === link))) continue;
    state.zoom = link && zoom;
    if (each === plot && zoom) continue;
    state.isFollowing = true;
    window.Plotly.relayout(each, structuredClone(change)).finally(() => (state.isFollowing = false));
  }
}

function listen(plot) {
  const state = Object.assign(plot.state, { listening: true });
  const tip = plot.nextElementSibling;
  const images = (event) => (event?.points ?? []).filter((point) => point.customdata !== undefined);
  const select = (kind, points) => {
    state.pressed = null;
    state.selection = { kind, rows: [...new Set(points.map((p) => p.customdata))], at: Date.now() };
    deliver(state.selection, 3);
  };
  // A selection can get lost between two refreshes, so it is sent until the server shows that it has it.
  const deliver = (selection, tries) => {
    if (!tries || plot.state?.selection !== selection || state.data.selectedAt === selection.at) return;
    state.send("selection", selection);
    setTimeout(deliver, 1500, selection, tries - 1);
  };
  // Plotly drops a click that follows a move too closely, so then the point on show is taken.
  const options = { capture: true, signal: state.leaving.signal };
  plot.addEventListener("pointerdown", ({ x, y, button }) => (state.pressed = !button && !tip.hidden && { x, y, point: state.hovered }), options);
  window.addEventListener("pointerup", ({ x, y }) => {
    const { pressed } = state;
    if (!pressed || Math.hypot(x - pressed.x, y - pressed.y) > 3) state.pressed = null;
    else setTimeout(() => state.pressed === pressed && select("click", [pressed.point]), 100);
  }, options);
  plot.on("plotly_selected", (event) => (event?.lassoPoints || event?.range) && state.gesture && select("lasso", images(event)));
  plot.on("plotly_click", (event) => images(event).length && select("click", images(event).slice(0, 1)));
  plot.on("plotly_relayout", (change) => {
    const keys = Object.keys(change).join();
    if (state.isFollowing || !/axis\.(auto)?range/.test(keys)) return;
    const { xaxis, yaxis } = plot.layout;
    shareZoom(plot, keys.includes("autorange") ? null : { x: [...xaxis.range], y: [...yaxis.range] });
  });
  // Plotly resets on a double click only while panning. Its own cover takes the clicks, so they are counted here.
  plot.addEventListener("mousedown", (event) => {
    if (event.detail !== 2 || event.target.closest(".modebar, .legend") || !plot.layout.dragmode) return;
    event.stopPropagation();
    select("lasso", []);
    shareZoom(plot, null);
  }, options);
  plot.on("plotly_unhover", () => (tip.hidden = true));
  plot.on("plotly_hover", (event) => {
    const [point] = images(event);
    if (!point) return;
    state.hovered = point;
    const [image, caption] = tip.children;
    image.hidden = !state.data.images;
    if (state.data.images) image.src = state.data.images + point.customdata;
    caption.textContent = point.data.meta ?? "";
    const box = plot.getBoundingClientRect();
    const [x, y] = [event.event.clientX - box.left, event.event.clientY - box.top];
    Object.assign(tip.style, { left: `${x + (x > box.width - 150 ? -140 : 14)}px`, top: `${y + (y > box.height - 170 ? -160 : 14)}px` });
    tip.hidden = false;
  });
}

export default function ({ data, parentElement, setStateValue }) {
  const plot = parentElement.querySelector(".ssl-plot");
  if (!plot.state) {
    const state = (plot.state = { leaving: new AbortController() });
    const options = { capture: true, signal: state.leaving.signal };
    plot.addEventListener("pointerdown", () => {
      clearTimeout(state.settling); // or the end of the last gesture would cut this one short
      state.dragging = state.gesture = true;
    }, options);
    for (const name of ["pointerup", "pointercancel"]) {
      window.addEventListener(name, () => {
        clearTimeout(state.settling);
        if (state.dragging) state.settling = setTimeout(() => ((state.dragging = false), draw(plot)), 250);
      }, options);
    }
    state.resizing = new ResizeObserver(() => plot.layout && plot.offsetWidth && window.Plotly.Plots.resize(plot));
    state.resizing.observe(plot);
    state.scrolling = new IntersectionObserver((changes) => ((state.isOffScreen = !changes.at(-1).isIntersecting), draw(plot)));
    state.scrolling.observe(plot);
  }
  Object.assign(plot.state, { data, send: setStateValue });
  plot.style.height = `${data.height}`;
  plot.setAttribute("aria-label", data.name);
  draw(plot);
  return () => {
    // Streamlit also calls this when newer data overtakes a call, while the plot stays on the page.
    if (plot.isConnected || !plot.state) return;
    plot.state.leaving.abort();
    plot.state.resizing.disconnect();
    plot.state.scrolling.disconnect();
    setTimeout(() => plot.state || window.Plotly?.purge(plot), 3000); // a redraw may be under way
    delete plot.state;
  };
}
