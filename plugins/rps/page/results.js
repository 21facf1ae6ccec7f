// Draws the answers of the Solve and Matchups tabs.

import { $, bar, fixed, make, signed, table } from "./page.js";

export const THROWS = ["rock", "paper", "scissors"];
const MOST_BINS = 41;

export const soft = (text) => make("p", { class: "soft" }, text);
export const interval = ([low, high], write) => `[${write(low)}, ${write(high)}]`;
export const figure = (number, label, tone = "") =>
  make("div", {}, make("b", { class: tone }, number), make("span", { class: "soft" }, label));

const card = (title, ...children) => make("section", { class: "card" }, make("h2", {}, title), ...children);
const figures = (...children) => make("div", { class: "figures" }, children);
const short = (number) => +number.toPrecision(6);

export function drawSolution({ throws, strategy, value, gap, certificate, payoffs, ...found }) {
  const { secures, rival, concedes } = certificate;
  const stable = found.best_reply_to_itself;
  $("solution").replaceChildren(
    card(
      "Maximin strategy",
      figures(
        figure(short(value), "value a round"),
        figure(gap ? gap.toPrecision(1) : 0, "minimax gap"),
        figure(stable ? "Yes" : "No", "a best reply to itself, and so an equilibrium"),
      ),
      make("p", {}),
      throws.map((name, n) => bar(name, strategy[n], fixed(strategy[n], 4))),
    ),
    card(
      "Certificate",
      table([
        ["You against", ...throws, "the rival's mix"],
        ...payoffs.map((row, n) => [throws[n], ...row.map(short), make("b", {}, short(concedes[n]))]),
        ["your mix", ...secures.map((least) => make("b", {}, short(least))), ""],
      ]),
      soft(
        `Your mix earns at least ${short(Math.min(...secures))} against every throw. No throw earns ` +
          `more than ${short(Math.max(...concedes))} against the rival's mix ` +
          `(${rival.map((share) => fixed(share, 4)).join(", ")}). The value lies between the two, ` +
          "and the gap is their difference.",
      ),
    ),
  );
}

export function drawMatchup({ names, throws, mean, ci95, returns, outcomes }) {
  const aRound = (total) => fixed(total / throws, 3);
  const percent = (share) => `${fixed(100 * share, 1)}%`;
  const rate = (label, { rate, ci95 }) => [label, percent(rate), interval(ci95, percent)];
  $("standings").replaceChildren(
    card(
      `${returns.length} matches of ${throws} throws`,
      figures(figure(aRound(mean), `a round for ${names[0]}, against ${names[1]}`)),
      table([
        ["The first player's", "mean", "95% interval"],
        ["reward a round", aRound(mean), interval(ci95, aRound)],
        rate("matches won", outcomes.win),
        rate("matches drawn", outcomes.draw),
        rate("matches lost", outcomes.loss),
      ]),
      soft("Intervals are over matches, since the throws within one depend on each other."),
    ),
    card("Its net score in each match", histogram(returns)),
  );
}

// Bins of whole scores, with the middle one around zero.
function histogram(scores) {
  const reach = Math.max(1, ...scores.map(Math.abs));
  const width = Math.ceil((2 * reach + 1) / MOST_BINS) | 1;
  const side = Math.round(reach / width);
  const counts = Array(2 * side + 1).fill(0);
  for (const score of scores) counts[side + Math.round(score / width)] += 1;
  const bins = counts.map((count, n) => {
    const [middle, half] = [(n - side) * width, (width - 1) / 2];
    return make("span", {
      class: middle > 0 ? "good" : middle < 0 ? "bad" : "soft",
      title: `${count} from ${middle - half} to ${middle + half}`,
      style: { height: `${(100 * count) / Math.max(...counts)}%` },
    });
  });
  const ticks = [-side * width, 0, side * width].map((score) => make("span", {}, signed(score)));
  return [make("div", { class: "histogram" }, bins), make("div", { class: "axis soft" }, ticks)];
}
