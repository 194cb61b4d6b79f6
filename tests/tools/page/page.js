// Looks up answers that envgen's resolver gave when the page was built. tests/tools/page/answers.py describes the tables.
// Put no rule about cards, drivers or versions here.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("question");
const fields = form.elements;
const $ = (selector) => document.querySelector(selector);
const LATEST = "latest";
const MOST_SUGGESTIONS = 8;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// A button that fills in fields of the form. It is then gone, so the keyboard's focus moves to the answer.
function choiceButton(text, values) {
  const button = Object.assign(element("button", text), { type: "button" });
  button.addEventListener("click", () => {
    fill(values);
    update();
    $("#verdict").focus();
    $("#answer").scrollIntoView({ block: "nearest" });
  });
  return button;
}

// Finding the card

const squashed = (text) => text.toLowerCase().replace("nvidia", "").replace(/[^a-z0-9]/g, "");

const cards = data.cards.map(([name, place, option, number]) => {
  const machine = data.machines[place];
  const hasNamesake = data.cards.some((other) => other[0] === name && other[1] !== place);
  const label = hasNamesake ? `${name}, ${machine.title}` : name;
  return { label, machine, option, key: squashed(label), aliases: [squashed(option), number] };
});

function cardNamed(text) {
  const key = squashed(text);
  const byAlias = (card) => !card.option.startsWith("sm_") && card.aliases.includes(key);
  return cards.find((card) => card.key === key) || cards.find(byAlias);
}

// Cards whose names hold the typed words. Words at the end are dropped until some do, as in "RTX 3080 10GB".
function similarCards(text) {
  const words = text.toLowerCase().replace("nvidia", "").slice(0, 100).match(/[a-z]+|\d+/g) || [];
  for (; words.length; words.pop()) {
    const inOnePiece = (card) => card.key.includes(words.join(""));
    const found = cards.filter((card) => words.every((word) => card.key.includes(word)));
    found.sort((a, b) => inOnePiece(b) - inOnePiece(a) || a.label.length - b.label.length);
    if (found.length) return found.slice(0, MOST_SUGGESTIONS);
  }
  return [];
}

// Finding the answer

// Whether a driver has reached the start of a step. Only the typed numbers count, so 535 is the whole branch.
function reaches(driver, start) {
  const own = driver.split(".").map(Number);
  const differences = start.split(".").slice(0, own.length).map((part, index) => own[index] - Number(part));
  return (differences.find((difference) => difference !== 0) ?? 0) >= 0;
}

function lookUp({ card, system, framework, version, driver }) {
  const refusal = (text) => ({ reason: text.replaceAll("{driver}", driver).replaceAll("{card}", card.machine.title) });
  const systemPlace = data.systems.indexOf(system);
  const tooNew = card.machine.tooNew[systemPlace];
  if (driver && tooNew && reaches(driver, tooNew[0])) return refusal(tooNew[1]);

  const [latest, list] = card.machine.answers[systemPlace][data.frameworks.indexOf(framework)];
  const history = data.histories[version === LATEST ? latest : data.lists[list][framework.series.indexOf(version)]];
  let step = 0;
  while (driver && !reaches(driver, data.drivers[history[step]])) step += 2;
  const texts = data.outcomes[history[step + 1]].map((place) => data.texts[place]);
  if (texts.length === 1) return refusal(texts[0]);
  const [release, cuda, cudnn, python, drivers, source, proof, proofText] = texts;
  return { release, cuda, cudnn, python, drivers, source, proof, proofText };
}

function commandParts({ card, system, framework, version, driver }) {
  const parts = ["envgen make", `--gpu ${card.option}`, `--platform ${system.platform}`];
  if (driver) parts.push(`--driver ${driver}`);
  if (driver && system.wsl) parts.push("--wsl");
  return [...parts, `--${framework.name} ${version}`];
}

// Showing it

function showAnswer(question) {
  const { card, system, framework, version } = question;
  const answer = lookUp(question);
  $("#machine").textContent = `${card.label} · ${card.machine.title} · ${system.title}`;
  $("#answer").classList.toggle("refused", Boolean(answer.reason));
  $("#fits").hidden = Boolean(answer.reason);
  $("#refused").hidden = !answer.reason;
  if (answer.reason) {
    $("#verdict").textContent = version === LATEST ? `No ${framework.title} version fits` : `${framework.title} ${version} does not fit`;
    $("#reason").textContent = answer.reason;
    $("#alternatives").replaceChildren(...alternatives(question));
    return;
  }
  $("#verdict").textContent = `${framework.title} ${answer.release} with CUDA ${answer.cuda}`;
  const rows = { cuDNN: answer.cudnn, Python: answer.python, Driver: answer.drivers, From: answer.source };
  $("#stack").replaceChildren(...Object.entries(rows).flatMap(([name, value]) => [element("dt", name), element("dd", value)]));
  $("#proof").replaceChildren(element("strong", `${answer.proof}.`), ` ${answer.proofText}`);
  const parts = commandParts(question).flatMap((part) => [" ", element("span", part)]);
  $("#command").replaceChildren(...parts.slice(1));
  $("#copy").textContent = "Copy";
}

// Buttons for the questions that differ in one field and have a stack.
function alternatives(question) {
  const buttons = [];
  const offer = (change, words, values) => {
    const changed = { ...question, ...change };
    const { release } = lookUp(changed);
    if (release) buttons.push(choiceButton(`${changed.framework.title} ${release}${words}`, values));
  };
  offer({ version: LATEST }, "", { version: LATEST });
  offer({ driver: "" }, ", with another driver", { driver: "" });
  for (const system of data.systems) {
    // A driver's number belongs to its system.
    if (system !== question.system) offer({ system, driver: "" }, ` on ${system.title}`, { system: system.title, driver: "" });
  }
  for (const framework of data.frameworks) {
    if (framework !== question.framework) offer({ framework, version: LATEST }, "", { framework: framework.name, version: LATEST });
  }
  return buttons;
}

function showEveryVersion(question) {
  const rows = [];
  const refusals = [];
  let previous = {};
  for (const version of question.framework.series) {
    const answer = lookUp({ ...question, version });
    if (!answer.reason) rows.push(versionRow(version, answer));
    else if (answer.reason === previous.reason) refusals.at(-1).oldest = version;
    else refusals.push({ newest: version, reason: answer.reason });
    previous = answer;
  }
  $("#fitting").hidden = !rows.length;
  $("#fitting tbody").replaceChildren(...rows);
  $("#others").hidden = !refusals.length;
  $("#others dl").replaceChildren(...refusals.flatMap(({ newest, oldest, reason }) => [
    element("dt", `${question.framework.title} ${oldest ? `${oldest} to ` : ""}${newest}`),
    element("dd", reason),
  ]));
}

function versionRow(version, answer) {
  const row = element("tr", "");
  const heading = Object.assign(element("th", ""), { scope: "row" });
  heading.append(choiceButton(answer.release.split("+")[0], { version }));
  row.append(heading, ...[answer.cuda, answer.cudnn, answer.python].map((text) => element("td", text)));
  row.append(answer.proof === "Tested" ? element("td", "yes", "tested") : element("td", "no"));
  return row;
}

function showSuggestions(typed, card) {
  const similar = card ? [] : similarCards(typed);
  $("#suggestions").replaceChildren(...similar.map((other) => choiceButton(other.label, { card: other.label })));
  let help = "The command nvidia-smi shows your card and your driver.";
  if (card) help = `Found: ${card.label}`;
  else if (similar.length) help = "Choose your card, or go on typing:";
  else if (typed) help = "No NVIDIA card has that name. The command nvidia-smi shows yours.";
  $("#card-help").textContent = help;
}

// The form

const chosenFramework = () => data.frameworks.find((framework) => framework.name === fields.framework.value);

function listVersions() {
  const options = chosenFramework().series.map((series) => new Option(series));
  fields.version.replaceChildren(new Option(LATEST, LATEST), ...options);
}

function fill(values) {
  for (const name of ["card", "system", "framework", "version", "driver"]) {
    if (name in values) fields[name].value = values[name];
    if (name === "framework" && name in values) listVersions();
  }
  fields.version.value ||= LATEST;
}

function update() {
  const typed = fields.card.value.trim();
  const card = cardNamed(typed);
  const system = data.systems.find((each) => each.title === fields.system.value);
  const driver = fields.driver.value.trim();
  const isDriverValid = /^([0-9]{3,4}(\.[0-9]{1,3}){0,2})?$/.test(driver);
  showSuggestions(typed, card);

  const driverHelp = system.wsl ? "For WSL2, type the driver of Windows." : "";
  $("#driver-help").textContent = isDriverValid ? driverHelp : "Type the driver as nvidia-smi shows it, such as 535.104.05 or 536.23.";
  $("#driver-help").classList.toggle("problem", !isDriverValid);
  fields.driver.setAttribute("aria-invalid", !isDriverValid);

  const hasAnswer = Boolean(card) && isDriverValid;
  for (const section of document.querySelectorAll("section")) section.hidden = !hasAnswer;
  if (hasAnswer) {
    const question = { card, system, framework: chosenFramework(), version: fields.version.value, driver };
    showAnswer(question);
    showEveryVersion(question);
  }
  // The address holds the question, so that it can be shared.
  if (typed) history.replaceState(null, "", `#${new URLSearchParams(new FormData(form))}`);
}

function readAddress() {
  fill(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
  update();
}

async function copyCommand() {
  try {
    await navigator.clipboard.writeText($("#command").textContent);
    $("#copy").textContent = "Copied";
  } catch {
    // Browsers give no clipboard to a page that comes over plain HTTP.
    getSelection().selectAllChildren($("#command"));
    $("#copy").textContent = "Selected";
  }
}

form.addEventListener("input", (event) => {
  if (event.target.name === "framework") listVersions();
  update();
});
form.addEventListener("submit", (event) => event.preventDefault());
fields.card.addEventListener("keydown", (event) => {
  if (event.key === "Enter" || event.key === "ArrowDown") {
    event.preventDefault();
    ($("#suggestions button") || $("#verdict")).focus();
  }
});
$("#copy").addEventListener("click", copyCommand);
addEventListener("hashchange", readAddress);
listVersions();
readAddress();
