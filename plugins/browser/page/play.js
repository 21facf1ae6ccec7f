// The page of `marl play`. It draws each state that it is sent, and knows no game's rules.

import { $, connect, isOurs, make, meter, signed, table } from "./page.js";

// The browser's names for keys, as pygame's.
const NAMES = { " ": "space", Shift: "left shift", Enter: "return" };
const ARROWS = { up: "↑", down: "↓", left: "←", right: "→" };
const BUTTONS = { ready: "Start", playing: "Pause", paused: "Go on", over: "Play again" };

let state = {};
let before = {};
// The name that each key had when it went down, which Shift may have changed since.
const held = new Map();

const send = connect(
  (next) => {
    [before, state] = [state, next];
    draw();
    send({ do: "seen" });
  },
  () => state.phase === "closed",
);
const move = (action) => send({ do: "move", action, turn: state.turn });
const goOrPause = () => send({ do: state.phase === "playing" ? "away" : "go" });

function draw() {
  document.title = `marl play: ${state.game}`;
  write("game", state.game);
  write("status", status());
  write("go", (state.keys || state.phase === "over") && BUTTONS[state.phase]);
  write("text", state.text);
  write("standing", state.standing && `After ${state.standing}.`);
  write("prompt", state.numbers);
  $("numbers").hidden = !state.numbers;
  $("picture").hidden = !state.picture;
  if (state.picture) $("picture").src = state.picture;
  fill("board", ["board", "moves"], board);
  fill("moves", ["moves"], moves);
  fill("keys", ["keys"], keys);
  fill("seats", ["seats"], (seats) => seats.map(seat));
  fill("payoffs", ["payoffs"], (rows) => [
    table(rows),
    make("p", { class: "soft" }, "You choose a row. A cell is your reward, then theirs."),
  ]);
  fill("meters", ["meters"], (meters) =>
    meters.flatMap((one) => [make("h2", {}, `${one.agent} expected you to play`), ...meter(one)]),
  );
  fill("told", ["told"], (lines) => {
    const latestFirst = [...lines].reverse().map((line) => make("p", {}, line));
    return lines.length ? [make("h2", {}, "Last moves"), ...latestFirst] : [];
  });
}

function write(id, text) {
  $(id).hidden = !text;
  if ($(id).textContent !== text) $(id).textContent = text || "";
}

// A part is rebuilt only when its data changes, so that a button lasts while it is held.
function fill(id, names, build) {
  const [was, is] = [before, state].map((one) => JSON.stringify(names.map((name) => one[name])));
  if (was === is) return;
  const children = state[names[0]] ? build(state[names[0]]) : [];
  $(id).replaceChildren(...children);
  $(id).hidden = !children.length;
}

function status() {
  const ending = state.verdict ? `You ${state.verdict}.` : "Game over.";
  const waiting = state.keys ? "Playing. P pauses." : "Waiting for the others";
  return {
    ready: "Press a key to start",
    paused: "Paused",
    playing: state.refused ? "That is no legal move" : state.asking ? "Your move" : waiting,
    over: ending,
    closed: `${state.verdict === null ? "You left." : ending} You can close this tab.`,
  }[state.phase];
}

function seat({ agent, who, score }) {
  const names = [make("b", {}, agent), make("div", { class: "soft" }, who ?? "you")];
  const points = make("span", { class: "number" }, signed(score));
  return make("div", { class: "seat" }, make("div", {}, names), points);
}

function piece(look) {
  const disc = { class: "disc", style: { backgroundColor: look } };
  return /^#[0-9a-f]{6}$/i.test(look) ? make("span", disc) : make("span", {}, look);
}

function board({ owners, actions, pieces, colour, caption, yours }) {
  const legal = new Map((state.moves ?? []).map(({ action, name }) => [action, name]));
  const [played, earlier] = [actions.flat(), before.board?.owners.flat()];
  const aim = (action) => () =>
    squares.forEach((square, n) => square.classList.toggle("aimed", played[n] === action));
  const squares = owners.flat().map((owner, n) => {
    const action = played[n];
    // Where a click on any of several squares will do, as in a column, none gets a dot.
    const alone = played.indexOf(action) === played.lastIndexOf(action);
    const looks = ["square", legal.has(action) && alone && "legal", owner && earlier?.[n] === 0 && "new"];
    const attributes = {
      class: looks.filter(Boolean).join(" "),
      "aria-label": legal.get(action),
      "data-owner": owner,
      disabled: !legal.has(action),
      click: () => move(action),
      pointerenter: aim(legal.has(action) ? action : null),
      pointerleave: aim(null),
    };
    return make("button", attributes, owner > 0 && piece(pieces[owner - 1]));
  });
  const style = { backgroundColor: colour, gridTemplateColumns: `repeat(${owners[0].length}, 1fr)` };
  return [
    make("div", { class: "grid", style }, squares),
    make("p", { class: "soft" }, "You are ", piece(yours), caption && ` · ${caption}`),
  ];
}

function moves(legal) {
  const onBoard = new Set(state.board?.actions.flat());
  return legal
    .filter(({ action }) => !onBoard.has(action))
    .map(({ action, name, key }) => {
      const hint = key !== null && key !== name && make("kbd", {}, key);
      return make("button", { click: () => move(action) }, hint, name);
    });
}

// The game's keys, which are also buttons for a screen with no keyboard.
function keys(all) {
  const button = ({ key, name }) => {
    const attributes = {
      "data-key": key,
      "aria-label": key,
      tabindex: -1,
      style: key in ARROWS ? { gridArea: key } : {},
      pointerdown: (event) => {
        event.currentTarget.setPointerCapture(event.pointerId);
        hold(key, true);
      },
      lostpointercapture: () => hold(key, false),
      contextmenu: (event) => event.preventDefault(),
    };
    const tellsMore = name && name !== key && !/^\d+$/.test(name);
    return make("button", attributes, ARROWS[key] ?? (tellsMore ? `${key}: ${name}` : key));
  };
  const arrows = all.filter(({ key }) => key in ARROWS).map(button);
  const others = all.filter(({ key }) => !(key in ARROWS)).map(button);
  return [...(arrows.length ? [make("div", { class: "arrows" }, arrows)] : []), ...others];
}

function hold(key, down) {
  send({ do: down ? "press" : "release", key });
  document.querySelector(`[data-key="${CSS.escape(key)}"]`)?.classList.toggle("held", down);
}

function release(code) {
  if (held.has(code)) hold(held.get(code), false);
  held.delete(code);
}

// What a key does, or undefined if it is left to the browser. The game's own keys come first.
function meaning(event) {
  const digit = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
  const key = digit ?? NAMES[event.key] ?? event.key.replace("Arrow", "").toLowerCase();
  if (state.keys?.some((one) => one.key === key)) {
    return () => {
      held.set(event.code, key);
      hold(key, true);
    };
  }
  const chosen = state.moves?.find((one) => one.key === key);
  if (chosen) return () => move(chosen.action);
  if (key === "q" || key === "escape") return () => send({ do: "leave" });
  const idle = key === "return" && !event.target.matches("button");
  if (idle || (key === "p" && state.keys)) return goOrPause;
}

addEventListener("keydown", (event) => {
  const action = isOurs(event) && meaning(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});
addEventListener("keyup", (event) => release(event.code));
addEventListener("blur", () => {
  [...held.keys()].forEach(release);
  send({ do: "away" });
});
$("go").onclick = () => {
  // With the focus, it would be pressed again by the space bar.
  $("go").blur();
  goOrPause();
};
$("leave").onclick = () => send({ do: "leave" });
$("picture").onload = ({ target }) => target.classList.toggle("small", target.naturalWidth < 400);
$("numbers").onsubmit = (event) => {
  event.preventDefault();
  move($("typed").value.split(/[\s,]+/).filter(Boolean).map(Number));
};
