"use strict";
// Only drawings that pseudosim made go in as markup. Names and messages go in as text.
const { rules, accounts, cameras } = JSON.parse(document.getElementById("data").textContent);
const fixed = (value, digits = 3) => (value === null ? "–" : value.toFixed(digits));

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function draw(svg, account, observation) {
  const frame = account.frames[observation.stage];
  svg.setAttribute("viewBox", frame.box.join(" "));
  svg.innerHTML = account.map + observation.layer + frame.scale;
}

function describe(view, account, observation) {
  const weight = observation.weight === null ? "" : `weight ${fixed(100 * observation.weight, 1)}%, `;
  view.querySelector("h3").replaceChildren(observation.title, element("small", {}, `${weight}score ${fixed(observation.score, 2)}`));
  const terms = Object.entries(rules).map(([term, title], index) => {
    const value = observation.terms[index];
    const cell = element("span", { title }, element("small", {}, term.toUpperCase()), value === null ? "–" : fixed(100 * value, 0));
    cell.style.setProperty("--loss", 1 - (value ?? 1));
    return cell;
  });
  view.querySelector(".terms").replaceChildren(...terms);
  const findings = observation.findings.map(([rule, text, forgiven]) =>
    element("li", { className: forgiven ? "forgiven" : "" }, element("strong", {}, rule.toUpperCase()), text));
  view.querySelector(".findings").replaceChildren(...(findings.length ? findings : ["Breaks no rule."]));
  const images = cameras[account.scene]?.[observation.start ?? "real"] ?? [];
  view.querySelector(".cameras").replaceChildren(
    ...images.map(([name, src]) => element("figure", {}, element("img", { src, alt: name }), name)));
}

// The bank as seen from the driver's seat, stretched sideways so that each start can be hit.
function fillPicker(picker, account, select) {
  const judged = new Map(account.observations.map((observation) => [observation.start, observation]));
  const range = (key) => [Math.min, Math.max].map((pick) => pick(...account.starts.map((start) => start[key])));
  const [[behind, ahead], [right, left]] = [range("along"), range("left")];
  picker.style.height = `${Math.min(Math.max((ahead - behind) * 4.8, 60), 420)}px`;
  const buttons = new Map();
  for (const start of account.starts) {
    const observation = judged.get(start.start);
    const title = `Start ${start.start}: ${start.along} m ahead of the human, ${start.left} m left`;
    const cell = observation
      ? element("button", { title, ariaLabel: title, onclick: () => select(observation) }, observation.weight >= 0.005 ? fixed(100 * observation.weight, 0) : "")
      : element("span", { title: `${title}. Rejected: ${start.reason}` }, "×");
    cell.style.left = `${(100 * (left - start.left)) / (left - right || 1)}%`;
    cell.style.top = `${(100 * (ahead - start.along)) / (ahead - behind || 1)}%`;
    picker.append(cell);
    if (observation) {
      cell.style.setProperty("--score", observation.score);
      buttons.set(observation, cell);
    }
  }
  return buttons;
}

function startPlayer(player, svg) {
  const [button, slider, clock] = player.children;
  const pause = (paused) => {
    svg[paused ? "pauseAnimations" : "unpauseAnimations"]();
    button.textContent = paused ? "Play" : "Pause";
  };
  button.onclick = () => pause(!svg.animationsPaused());
  slider.oninput = () => {
    pause(true);
    svg.setCurrentTime(slider.valueAsNumber);
  };
  setInterval(() => {
    slider.value = svg.getCurrentTime() % 5;
    clock.value = `${fixed(slider.valueAsNumber, 1)} s`;
  }, 100);
}

function open(host, account) {
  const view = document.getElementById("viewer").content.firstElementChild.cloneNode(true);
  host.replaceChildren(view);
  const [svg, first, player] = [".map", ".first", ".player"].map((selector) => view.querySelector(selector));
  view.querySelector("h2").append(account.planner, element("small", {}, account.scene));
  view.querySelector(".totals").append(
    `Score ${fixed(account.score)} · Stage 1 ${fixed(account.stage1)} · Stage 2 ${fixed(account.stage2)} · protocol ${account.protocol}`);
  view.querySelector(".summary").append(account.summary);

  let current;
  const select = (observation) => {
    current = observation;
    draw(svg, account, observation);
    svg.setCurrentTime(0);
    describe(view, account, observation);
    buttons.forEach((button, own) => (button.ariaPressed = own === observation));
  };
  const buttons = fillPicker(view.querySelector(".picker"), account, select).set(account.observations[0], first);
  first.onclick = () => select(account.observations[0]);
  svg.onclick = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = ({ at }) => Math.hypot(at[0] - x, at[1] - y);
    select(account.observations.reduce((best, other) => (distance(other) < distance(best) ? other : best)));
  };
  document.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const all = account.observations;
    if (step && event.target.type !== "range") select(all.at((all.indexOf(current) + step) % all.length));
  };
  player.hidden = !account.animated;
  if (account.animated) startPlayer(player, svg);
  select(account.observations[account.decisive]);
}

const alone = document.getElementById("alone");
if (alone) open(alone, accounts[0]);
const dialog = document.querySelector("dialog");
for (const card of document.querySelectorAll("[data-account]")) {
  const account = accounts[card.dataset.account];
  draw(card.querySelector("svg"), account, account.observations[account.decisive]);
  card.onclick = () => {
    open(dialog.lastElementChild, account);
    dialog.showModal();
  };
}
