// The lab's tabs and forms, and the tab for playing. Every figure on the page comes from Python.

import { $, connect, isOurs, make, meter, signed } from "./page.js";
import { drawCycle } from "./cycle.js";
import { THROWS, drawMatchup, drawSolution, figure } from "./results.js";

const OUTCOMES = { 1: ["You win", "good"], 0: ["A tie", ""], "-1": ["You lose", "bad"] };
// For each question: the form that shows its errors, and what draws its answer.
const ANSWERS = {
  join: ["face", join],
  face: ["face", drawMatch],
  throw: ["face", drawMatch],
  solve: ["solve", drawSolution],
  cycle: ["cycle", drawCycle],
  matchup: ["matchup", drawMatchup],
};
// The inputs of each form's questions that are not yet answered, oldest first.
const asked = { solve: [], cycle: [], matchup: [] };
const visited = new Set();

const send = connect(({ to, result, notes, error }) => {
  const [form, draw] = ANSWERS[to];
  say(form, error ?? notes.join(" "), Boolean(error));
  if (!error) draw(result);
  if (to in asked) markStale(form, asked[to].shift() !== JSON.stringify(inputs(form)) || !!error);
});

function inputs(form) {
  const fields = [...$(form).querySelectorAll("[name]")];
  const value = (field) => (field.type === "number" ? field.valueAsNumber : field.value);
  return Object.fromEntries(fields.map((field) => [field.name, value(field)]));
}

function say(form, text, bad = false) {
  const said = $(form).querySelector(".said");
  said.textContent = text;
  said.classList.toggle("bad", bad);
}

function markStale(form, stale) {
  $(form).closest("main").classList.toggle("stale", stale);
}

function ask(form) {
  if (send({ do: form, ...inputs(form) }) === false || !(form in asked)) return;
  asked[form].push(JSON.stringify(inputs(form)));
  say(form, "Working…");
  markStale(form, true);
}

function showTab() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.toggleAttribute("aria-current", link === current);
    $(`${link.hash.slice(1)}-tab`).hidden = link !== current;
  }
  const form = $(`${current.hash.slice(1)}-tab`).querySelector("form").id;
  if (form in asked && !visited.has(form)) ask(form);
  visited.add(form);
}

function join({ groups, match }) {
  const options = () =>
    Object.entries(groups)
      .filter(([, names]) => names.length)
      .map(([label, names]) => make("optgroup", { label }, names.map((name) => new Option(name, name))));
  const chosen = { opponent: match.opponent, first: match.opponent, second: "win_stay_lose_shift" };
  for (const select of document.querySelectorAll("select")) {
    select.replaceChildren(...options());
    select.value = chosen[select.name];
  }
  drawMatch(match);
  showTab();
  onhashchange = showTab;
}

const icon = (name) => make("svg:svg", { class: "icon", role: "img", "aria-label": name }, make("svg:use", { href: `#${name}` }));

function drawMatch({ opponent, wins, ties, losses, throws, meters, over }) {
  const [mine, theirs, reward] = throws.at(-1) ?? [];
  const [words, tone] = OUTCOMES[reward] ?? ["Your throw", ""];
  $("rival").textContent = opponent;
  $("mine").replaceChildren(mine ? icon(mine) : "");
  $("theirs").replaceChildren(theirs ? icon(theirs) : "");
  $("outcome").textContent = over ? "Match over" : words;
  $("outcome").className = tone;
  $("history").replaceChildren(
    ...throws.map(([a, b, paid]) => {
      const [said, colour] = OUTCOMES[paid];
      return make("div", { class: colour, title: `${a} against ${b}: ${said}` }, icon(a), icon(b));
    }),
  );
  $("score").replaceChildren(
    figure(signed(wins - losses), "net"),
    figure(wins, "won", "good"),
    figure(ties, "tied"),
    figure(losses, "lost", "bad"),
  );
  const note = meters.length
    ? "Of your last throw, which is marked."
    : throws.length ? "This opponent makes no forecast." : "It is shown once you have thrown.";
  $("meter").replaceChildren(...meters.flatMap(meter), make("p", { class: "soft" }, note));
}

$("throws").append(
  ...THROWS.map((name, n) => {
    const label = make("span", {}, make("kbd", {}, n + 1), ` ${name}`);
    return make("button", { click: () => send({ do: "throw", throw: n }) }, icon(name), label);
  }),
);
addEventListener("keydown", (event) => {
  const digit = event.code.match(/^(?:Digit|Numpad)([1-3])$/)?.[1];
  if (!digit || !isOurs(event) || $("play-tab").hidden) return;
  event.preventDefault();
  if (!event.repeat) send({ do: "throw", throw: digit - 1 });
});
for (const form of document.forms) {
  form.onsubmit = (event) => {
    event.preventDefault();
    ask(form.id);
  };
  form.oninput = () => (form.id in asked ? markStale(form.id, true) : ask(form.id));
}
