"use strict";
// page.py writes the data, and tape.py each episode's chunks. Names only ever become text nodes.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const AGENTS = data.agents.length;
const MOST = { cards: 6, options: 12, listed: 400, numbers: 1024, planes: 128, chunks: 6 };
const TYPES = { u1: Uint8Array, f4: Float32Array, f8: Float64Array };
const STEPS_A_SECOND = 12;
const view = { episode: null, step: 0, cards: [], chunks: new Map(), timer: null, drawn: 0 };

const range = (count) => Array.from({ length: count }, (_, index) => index);
const product = (shape) => shape.reduce((a, b) => a * b, 1);
const whole = (number) => number.toLocaleString("en");

function el(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const name in attributes) node.setAttribute(name, attributes[name]);
  node.append(...children);
  return node;
}

function figure(number) {
  if (!Number.isFinite(number)) return "–";
  const size = Math.abs(number);
  if (Number.isInteger(number) && size < 1e9) return String(number);
  if (size < 0.01 || size >= 1e9) return number.toExponential(2);
  return size < 100 ? number.toPrecision(3) : number.toFixed(1);
}

function percent(chance) {
  return chance > 0 && chance < 0.0005 ? "<0.1%" : `${(100 * chance).toFixed(1)}%`;
}

function extent(...lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const x of list) if (Number.isFinite(x)) [low, high] = [Math.min(low, x), Math.max(high, x)];
  }
  return [low, high];
}

// Reading

async function inflate(type, text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new TYPES[type](await new Response(stream).arrayBuffer());
}

async function inflateAll(columns, textOf) {
  const each = Object.entries(columns).map(async ([name, [type, blob]]) => [name, await inflate(type, textOf(blob))]);
  return Object.fromEntries(await Promise.all(each));
}

// What one agent saw, thought and did in one step.
async function moveOf(episode, agent, step) {
  const index = Math.floor(step / episode.chunkSteps), chunk = episode.chunks[index];
  const key = `${episode.number} ${index} ${agent}`;
  if (!view.chunks.has(key)) view.chunks.set(key, inflateAll(chunk.agents[agent], (blob) => chunk.blobs[blob]));
  const opening = view.chunks.get(key);
  if (view.chunks.size > MOST.chunks * MOST.cards) view.chunks.delete(view.chunks.keys().next().value);
  const move = {}, place = step % episode.chunkSteps;
  for (const [name, column] of Object.entries(await opening)) {
    const width = column.length / chunk.pictures.length;
    const own = column.subarray(place * width, (place + 1) * width);
    if (!Number.isNaN(own[0])) move[name] = own;
  }
  return move;
}

function teamReturn(episode) {
  const columns = data.teams[$("team").selectedIndex][1];
  return columns.reduce((sum, column) => sum + episode.returns[column], 0) / columns.length;
}

function extreme(sign) {
  return data.episodes.reduce((a, b) => (sign * teamReturn(b) > sign * teamReturn(a) ? b : a));
}

// Actions

function optionRows(legend, move, start, count, taken) {
  const scores = move.probabilities ?? move.q_values;
  const [low, high] = extent(scores?.subarray(start, start + count) ?? []);
  const name = (option) => legend.actions[option] ?? String(option);
  const legal = (option) => move.legal[start + option];
  const row = (option) => {
    const score = scores?.[start + option], bar = el("div", "bar");
    let [share, text] = option === taken ? [1, "taken"] : [0, ""];
    if (move.probabilities) [share, text] = [score, percent(score)];
    if (move.q_values) [share, text] = [high > low ? 0.05 + (0.95 * (score - low)) / (high - low) : 1, figure(score)];
    bar.style.width = `${legal(option) ? 100 * share : 0}%`;
    const kind = `option${option === taken ? " taken" : ""}${legal(option) ? "" : " illegal"}`;
    return el("div", kind, el("span", "", name(option)), el("div", "track", bar), el("span", "", legal(option) ? text : "illegal"));
  };
  if (count <= 1.5 * MOST.options) return range(count).map(row);
  const allowed = range(count).filter(legal);
  const ranked = [...allowed].sort((a, b) => (scores ? scores[start + b] - scores[start + a] : 0));
  const top = ranked.slice(0, MOST.options);
  if (!top.includes(taken)) top[top.length - 1] = taken;
  const listed = allowed.slice(0, MOST.listed).map((option) =>
    name(option) + (scores ? ` (${(move.probabilities ? percent : figure)(scores[start + option])})` : ""));
  const summary = el("summary", "", `${whole(allowed.length)} of ${whole(count)} actions are legal`);
  const all = el("p", "soft", listed.join(", ") + (allowed.length > MOST.listed ? ", …" : ""));
  return [...top.map(row), el("details", "", summary, all)];
}

function actions(legend, move) {
  const nodes = [], parts = legend.choices.length;
  const what = move.probabilities ? "Action probabilities" : move.q_values ? "Q values" : "Action";
  let start = 0;
  legend.choices.slice(0, MOST.planes).forEach((count, part) => {
    nodes.push(el("h3", "", parts > 1 ? `${what}, part ${part}` : what));
    nodes.push(...optionRows(legend, move, start, count, move.action[part]));
    start += count;
  });
  const numbers = Array.from(move.action.subarray(parts, parts + MOST.numbers), (number, index) => {
    const spread = move.deviation ? ` ± ${figure(move.deviation[index])}` : "";
    const from = move.mean ? `mean ${figure(move.mean[index])}${spread}` : "";
    return el("div", "option", el("span", "", `[${index}]`), el("span", "soft", from), el("b", "", figure(number)));
  });
  return numbers.length ? [...nodes, el("h3", "", "Continuous action"), ...numbers] : nodes;
}

// Observations

function planes(part, values) {
  const [height, width, count] = part.shape, [down, across, deep] = part.strides;
  const [least, most] = extent(values), low = Math.min(least, 0), scale = 255 / (most - low || 1);
  const draw = (channels, caption) => {
    const canvas = Object.assign(el("canvas", "pixels"), { width, height });
    const image = new ImageData(width, height);
    image.data.fill(255);
    for (let pixel = 0; pixel < width * height; pixel++) {
      const at = Math.floor(pixel / width) * down + (pixel % width) * across;
      for (let colour = 0; colour < 3; colour++) {
        image.data[4 * pixel + colour] = (values[at + channels[colour] * deep] - low) * scale;
      }
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
    return el("figure", "", canvas, el("figcaption", "", caption));
  };
  const each = range(Math.min(count, MOST.planes)).map((plane) => draw([plane, plane, plane], `plane ${plane}`));
  const scaled = `${part.shape.join(" × ")}. Black is ${figure(low)}, and white ${figure(most > low ? most : low + 1)}.`;
  return [el("div", "planes", ...(count === 3 ? [draw([0, 1, 2], "as colours")] : []), ...each), el("p", "soft", scaled)];
}

function numbers(part, values) {
  const place = (index) => part.shape.map((side, axis) => Math.floor(index / product(part.shape.slice(axis + 1))) % side);
  const cell = (name, text) => el("div", "number", el("span", "", name), el("span", "", text));
  if ("first" in part) return [el("div", "numbers named", cell("one-hot for", String(part.first + values.indexOf(1))))];
  const cells = Array.from(values.subarray(0, MOST.numbers), (value, index) =>
    cell(part.names?.[index] ?? place(index).join(","), figure(value)));
  const more = values.length > MOST.numbers ? [el("p", "soft", `The first ${whole(MOST.numbers)} of ${whole(values.length)}.`)] : [];
  return [el("div", part.names ? "numbers named" : "numbers", ...cells), ...more];
}

function observation(legend, move) {
  return legend.parts.flatMap((part) => {
    const values = move.observation.subarray(part.start, part.start + product(part.shape));
    const heading = el("h3", "", part.name ? `Observation: ${part.name}` : "Observation");
    return [heading, ...(part.strides ? planes : numbers)(part, values)];
  });
}

// One agent's card

function counted(episode, agent) {
  const { objective } = episode.seats[agent];
  if (!objective) return "Followed is its own reward from here on, with no discount.";
  const whose = { own: "its own", team_mean: "its team's mean", team_sum: "its team's total" }[objective.reward];
  const cut = episode.cutShort || (episode.truncated[agent] && data.bootstraps);
  const discount = objective.gamma < 1 ? `discounted by ${objective.gamma} a move` : "with no discount";
  return `Followed is ${whose} ${episode.shaped[agent] ? "training " : ""}reward from here on, ${discount}.`
    + (objective.mixed ? " Its Q values are only parts of the team's value." : "")
    + (cut && !objective.mixed ? " A value also counts what lies past the time limit." : "");
}

function chart(episode, track) {
  const steps = track.acting.length, span = Math.max(episode.positions - 1, 1);
  const moves = range(steps).filter((step) => track.acting[step]);
  const [low, high] = extent(moves.map((step) => track.value[step]), moves.map((step) => track.followed[step]));
  const y = (value) => (high > low ? 94 - (88 * (value - low)) / (high - low) : 50).toFixed(2);
  const line = (name) => {
    const points = moves.filter((step) => Number.isFinite(track[name][step])).map((step) => `${step} ${y(track[name][step])}`);
    return svg("path", { class: name, d: points.length ? `M${points[0]}L${points.join("L")}` : "" });
  };
  const cursor = svg("path", { class: "cursor" });
  const box = { viewBox: `${-0.01 * span} 0 ${1.02 * span} 100`, preserveAspectRatio: "none", role: "img" };
  const plot = svg("svg", { ...box, "aria-label": "Value and the return that followed" }, line("followed"), line("value"), cursor);
  plot.onpointerdown = plot.onpointermove = (event) => {
    const { left, width } = plot.getBoundingClientRect();
    if (event.buttons) seek(Math.round(span * ((1.02 * (event.clientX - left)) / width - 0.01)));
  };
  return [el("div", "chart", el("div", "", el("span", "", figure(high)), el("span", "", figure(low))), plot), cursor];
}

function card(episode, agent) {
  const legend = data.agents[agent], seat = episode.seats[agent], track = {};
  for (const [name, all] of Object.entries(episode.opened)) track[name] = all.filter((_, index) => index % AGENTS === agent);
  const status = el("span", "status"), did = el("div", "actions"), seen = el("div", "seen");
  const labels = { reward: "Reward", sum: "So far", value: "Value", followed: "Followed" }, cells = {};
  const list = el("dl", "", ...Object.entries(labels).map(([name, label]) =>
    el("div", name, el("dt", "", label), (cells[name] = el("dd", "")))));
  const [plot, cursor] = chart(episode, track);
  const node = el("article", "",
    el("div", "title", el("h2", "", legend.name), status),
    el("p", "soft", seat.who),
    el("p", "soft", `${seat.manner}; return ${figure(episode.returns[agent])}`),
    list, plot, el("p", "soft counted", counted(episode, agent)), did, seen);

  // Gives the function that changes the card, so that all the cards change at once.
  async function prepare(step) {
    const moving = Boolean(track.acting[step]), last = track.acting.subarray(0, step + 1).lastIndexOf(1);
    const move = last < 0 ? null : await moveOf(episode, agent, last);
    const away = step === episode.length ? "ended" : track.alive[step] ? "waits" : "absent";
    return () => {
      node.classList.toggle("moving", moving);
      status.textContent = moving ? "moves" : move ? `${away}; last move ${whole(last)}` : away;
      cells.reward.textContent = figure(track.rewards[step]);
      cells.sum.textContent = figure(track.rewards.subarray(0, step + 1).reduce((a, b) => a + b, 0));
      for (const name of ["value", "followed"]) cells[name].textContent = figure(track[name][last]);
      cursor.setAttribute("d", `M${step} 0V100`);
      refill(did, move ? actions(legend, move) : []);
      refill(seen, move ? observation(legend, move) : []);
    };
  }
  return { node, prepare };
}

// What was opened or scrolled stays so from step to step.
function refill(parent, nodes) {
  const before = Array.from(parent.children, ({ open, scrollTop }) => ({ open, scrollTop }));
  parent.replaceChildren(...nodes);
  nodes.forEach((node, index) => (before[index]?.open || before[index]?.scrollTop) && Object.assign(node, before[index]));
}

// The page

async function seek(wanted) {
  const { episode, cards } = view;
  if (!episode) return;
  const step = (view.step = Math.max(0, Math.min(wanted, episode.positions - 1))), turn = ++view.drawn;
  $("slider").value = step;
  const changes = await Promise.all(cards.map((one) => one.prepare(step)));
  if (turn !== view.drawn) return;
  changes.forEach((change) => change());
  const chunk = episode.chunks[Math.floor(step / episode.chunkSteps)];
  const picture = chunk.blobs[chunk.pictures[step % episode.chunkSteps]];
  $("scene").hidden = !picture;
  if (picture) $("picture").src = `data:image/webp;base64,${picture}`;
  $("step").textContent = whole(step);
}

async function show(episode, step = 0) {
  $("episode").selectedIndex = data.episodes.indexOf(episode);
  episode.opened ??= await inflateAll(episode.tracks, (text) => text);
  if (episode !== data.episodes[$("episode").selectedIndex]) return;
  const first = Math.max($("from").selectedIndex, 0) * MOST.cards;
  view.episode = episode;
  view.cards = range(AGENTS).slice(first, first + MOST.cards).map((agent) => card(episode, agent));
  $("agents").replaceChildren(...view.cards.map((one) => one.node));
  $("slider").max = episode.positions - 1;
  $("steps").textContent = whole(episode.length);
  $("note").textContent = [
    data.note,
    episode.cutShort ? `This episode had not ended after ${whole(episode.length)} steps, and was cut short.` : "",
    episode.positions > episode.length ? "" : `To bound its size, the page has only the first ${whole(episode.positions)} steps of this episode.`,
  ].join(" ").trim();
  $("note").hidden = !$("note").textContent;
  label();
  await seek(step);
}

function label() {
  const [best, worst] = [extreme(1), extreme(-1)];
  data.episodes.forEach((episode, index) => {
    const mark = best === worst ? "" : episode === best ? " (best)" : episode === worst ? " (worst)" : "";
    $("episode").options[index].text = `Episode ${episode.number}: return ${figure(teamReturn(episode))}${mark}`;
  });
  $("best").setAttribute("aria-pressed", view.episode === best && best !== worst);
  $("worst").setAttribute("aria-pressed", view.episode === worst && best !== worst);
}

function play(on = view.timer === null) {
  clearInterval(view.timer);
  const ended = () => view.step === view.episode.positions - 1;
  if (on && ended()) seek(0);
  view.timer = on ? setInterval(() => (ended() ? play(false) : seek(view.step + 1)), 1000 / STEPS_A_SECOND) : null;
  $("play").textContent = on ? "Pause" : "Play";
}

function jump(step) {
  play(false);
  seek(step);
}

document.title = `${data.game}: replay`;
$("game").textContent = data.game;
$("about").textContent = `${data.episodes.length} of ${whole(data.played)} episode${data.played > 1 ? "s" : ""}, with seed ${data.seed}`;
$("episode").append(...data.episodes.map(() => new Option()));
$("team").append(...data.teams.map(([name]) => new Option(name)));
const learned = ([, columns]) => columns.some((column) => data.episodes[0].seats[column].manner !== "scripted");
$("team").selectedIndex = Math.max(data.teams.findIndex(learned), 0);
$("for").hidden = data.teams.length < 2;
$("many").hidden = AGENTS <= MOST.cards;
for (let first = 0; first < AGENTS; first += MOST.cards) {
  const own = data.agents.slice(first, first + MOST.cards);
  $("from").append(new Option(`${own[0].name} to ${own.at(-1).name}`));
}
$("episode").onchange = () => show(data.episodes[$("episode").selectedIndex]);
$("team").onchange = label;
$("from").onchange = () => show(view.episode, view.step);
$("best").onclick = () => show(extreme(1));
$("worst").onclick = () => show(extreme(-1));
$("back").onclick = () => jump(view.step - 1);
$("forward").onclick = () => jump(view.step + 1);
$("play").onclick = () => play();
$("slider").oninput = () => jump($("slider").valueAsNumber);
$("picture").onload = ({ target }) => target.classList.toggle("pixels", target.naturalWidth < 0.7 * target.clientWidth);
addEventListener("keydown", (event) => {
  const by = event.shiftKey ? 10 : 1;
  const keys = {
    ArrowLeft: () => jump(view.step - by),
    ArrowRight: () => jump(view.step + by),
    Home: () => jump(0),
    End: () => jump(Infinity),
    b: $("best").onclick,
    w: $("worst").onclick,
    // On a button or a list, Space does that element's own job.
    " ": event.target.closest("button, select, summary") ? null : () => play(),
  };
  if (keys[event.key] && !(event.altKey || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    keys[event.key]();
  }
});
show(data.episodes[0]);
