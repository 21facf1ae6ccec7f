// Draws the triangle of states, and plays back one simulated population on it.

import { $, fixed, make, table } from "./page.js";
import { THROWS, interval, soft } from "./results.js";

const ROUND_MS = 700;
const TRAIL = 5;
// Browsers set text badly at a font size below 1, so it is drawn large and then shrunk.
const TEXT_SCALE = 0.0048;

let showRound = () => {};
let round = 0;
let paused = false;

// The screen's y grows downwards.
const onScreen = ([x, y]) => [x, -y];
const place = (element, [x, y]) => (element.style.transform = `translate(${x}px, ${y}px)`);
const label = (text, [x, y]) =>
  make("svg:text", { transform: `translate(${x} ${y}) scale(${TEXT_SCALE})` }, text);

function arrow([x, y], [dx, dy]) {
  const [angle, length] = [Math.atan2(dy, dx), Math.hypot(dx, dy)];
  const [tip, head] = [[x + dx / 2, y + dy / 2], Math.min(0.045, length / 2)];
  const barb = (turn) => [tip[0] - head * Math.cos(angle + turn), tip[1] - head * Math.sin(angle + turn)];
  const d = `M${x - dx / 2},${y - dy / 2} L${tip} M${barb(0.5)} L${tip} L${barb(-0.5)}`;
  return length > 0 && make("svg:path", { class: "arrow", d });
}

export function drawCycle({ exact, simulated, shares, rounds, ...drawing }) {
  const [corners, points, arrows] = [drawing.corners, drawing.points, drawing.arrows].map((all) => all.map(onScreen));
  const outside = (corner, by) => corner[1] + Math.sign(corner[1]) * by;
  const players = rounds[0].map((_, n) =>
    make("svg:g", { class: "player" }, make("svg:circle", { r: 0.055 }), label(n + 1, [0, 0])),
  );
  const trail = make("svg:polyline", { class: "trail" });
  const mean = make("svg:circle", { class: "mean", r: 0.085 });
  const radius = (share) => 0.012 + 0.085 * Math.sqrt(share / Math.max(...shares));
  $("triangle").replaceChildren(
    make(
      "svg:g",
      {},
      make("svg:polygon", { class: "edge", points: corners.join(" ") }),
      points.map(([cx, cy], n) => make("svg:circle", { class: "state", cx, cy, r: radius(shares[n]) })),
      points.map((point, n) => arrow(point, arrows[n])),
      corners.map((corner, n) => label(THROWS[n], [corner[0], outside(corner, 0.3)])),
      trail,
      mean,
      players,
    ),
  );

  const centre = (throws) =>
    [0, 1].map((axis) => throws.reduce((sum, one) => sum + corners[one][axis], 0) / throws.length);
  showRound = () => {
    const throws = rounds[round];
    throws.forEach((one, n) => {
      const company = [...throws.keys()].filter((other) => throws[other] === one);
      const along = 0.125 * (company.indexOf(n) - (company.length - 1) / 2);
      place(players[n], [corners[one][0] + along, outside(corners[one], 0.16)]);
    });
    place(mean, centre(throws));
    trail.setAttribute("points", rounds.slice(Math.max(0, round - TRAIL), round + 1).map(centre).join(" "));
    const counts = THROWS.map((name, n) => `${throws.filter((one) => one === n).length} ${name}`);
    $("round").textContent = `Round ${round + 1}: ${counts.join(", ")}`;
    round = (round + 1) % rounds.length;
  };
  round = 0;
  showRound();

  const five = (number) => fixed(number, 5);
  const row = (title, name) => [
    title,
    five(exact[name]),
    [five(simulated[name]), make("small", {}, interval(simulated.ci95[name], five))],
  ];
  $("frequency").replaceChildren(
    table([["", "exact", "simulated"], row("Turns a round", "frequency"), row("Tie rate", "tie_rate")]),
    soft(
      `Positive is rock to paper to scissors. The 95% intervals are over ${simulated.repeats} ` +
        `populations, of ${simulated.rounds.toLocaleString("en")} rounds each.`,
    ),
  );
}

setInterval(() => paused || $("cycle-tab").hidden || showRound(), ROUND_MS);
$("pause").onclick = () => {
  paused = !paused;
  $("pause").textContent = paused ? "Go on" : "Pause";
};
