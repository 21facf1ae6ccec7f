// What every page needs. Text enters a page only through `make` or `textContent`, never as HTML.

const SVG = "http://www.w3.org/2000/svg";
const REPLACED = 4000;
const METER_ROWS = 7;

export const $ = (id) => document.getElementById(id);

// An element, as in make("p", {class: "soft"}, "Words"). "svg:circle" is one of a drawing.
export function make(tag, attributes = {}, ...children) {
  const element = tag.startsWith("svg:")
    ? document.createElementNS(SVG, tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

// Connects to the program, and gives the function that sends to it. `closed` says whether the
// page has already told the person that it is over.
export function connect(receive, closed = () => false) {
  const socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
  socket.onmessage = (event) => receive(JSON.parse(event.data));
  socket.onclose = (event) => {
    document.body.classList.add("offline");
    if (closed()) return;
    $("offline").hidden = false;
    $("offline").textContent =
      event.code === REPLACED
        ? "This is now open in another tab. Reload to bring it back here."
        : "The connection has ended. If marl is still running, reload this page.";
  };
  return (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
}

// Whether a key is the page's to use, and not a field's or the browser's.
export const isOurs = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input"));

// With no minus sign on a zero.
export const fixed = (number, digits) => number.toFixed(digits).replace(/^-(?=[0.]*$)/, "");
export const signed = (number) => (+fixed(number, 2) > 0 ? "+" : "") + +fixed(number, 2);

export function bar(label, share, figure, marked = false) {
  const fill = make("span", { style: { width: `${100 * share}%` } });
  return make(
    "div",
    { class: marked ? "bar marked" : "bar" },
    make("span", {}, label),
    make("span", { class: "track" }, fill),
    make("span", { class: "number" }, figure),
  );
}

// The likeliest moves in an opponent's forecast, with the one that was played marked.
export function meter({ names, chances, played }) {
  const likeliest = [...chances.keys()].sort((a, b) => chances[b] - chances[a]);
  const shown = likeliest.slice(0, METER_ROWS).sort((a, b) => a - b);
  const percent = (n) => `${Math.round(100 * chances[n])}%`;
  return shown.map((n) => bar(names[n], chances[n], percent(n), n === played));
}

// The first row and the first column are headings.
export function table(rows) {
  const cell = (r) => (content, c) => make(r && c ? "td" : "th", {}, content);
  const body = rows.map((row, r) => make("tr", {}, row.map(cell(r))));
  return make("div", { class: "scroll" }, make("table", {}, body));
}
