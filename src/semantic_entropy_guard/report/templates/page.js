// The list of answers, labelling, the slider and the tabs. A log's text is only ever set as text.
const STEP = 25;
const number = (n) => n.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean)); // a string becomes a text node
  return element;
}

const labelOf = (card) => (card.key ? labels.get(card) : card.correct);
const nameOf = (correct) => (correct === null ? "" : correct ? "right" : "wrong");

function whenLabelled(element, show) {
  element.dataset.follows = "";
  element.addEventListener("labelled", show);
  show();
}

// A <bdi> keeps right-to-left text, and the marks that reorder text, from moving what is beside it.
const text = (...pieces) => make("bdi", "", ...pieces);
const marked = (answer) => text(...answer.map(([piece, mark]) => (mark ? make("mark", "", piece) : piece)));
const block = (title, tag, className, items) =>
  items.length > 0 && make("div", "block", make("h4", "", title), make(tag, className, ...items));

// A claim with its doubted words marked, or all of it where the verifier named none.
const doubted = (pieces) => marked(pieces.some(([, mark]) => mark) ? pieces : pieces.map(([piece]) => [piece, true]));

function meaning([share, texts], index) {
  const fill = make("i", index === 0 ? "blue" : "grey");
  fill.style.width = percent(share);
  const wordings = texts.map(([wording, times]) =>
    make("div", "", text(wording), times > 1 && make("small", "", ` × ${times}`)),
  );
  return make("li", "", make("span", "track", fill), make("b", "", percent(share)), make("div", "", ...wordings));
}

function part({ pieces, risk, marked: mark, alternatives, evidence }) {
  const notes = alternatives.map((other) => make("small", "", "A sample said: ", text(other)));
  if (evidence) notes.push(make("small", "", "Evidence: ", text(evidence)));
  const body = make("div", "", mark ? doubted(pieces) : text(...pieces.map(([piece]) => piece)), ...notes);
  return make("li", "", make("b", "", risk.toFixed(2)), body);
}

function opened(card) {
  const item = (words) => make("li", "", text(words));
  const fact = ([name, value]) => [make("dt", "", name), make("dd", "", text(value))];
  return make(
    "div",
    "opened",
    card.key && choice(card),
    card.reason && make("p", "reason", text(card.reason)),
    block("Meanings among the answer and its samples (the answer's is first)", "ul", "meanings", card.meanings.map(meaning)),
    block("Risk of each sentence or field", "ul", "parts", card.parts.map(part)),
    block("Evidence in the prompt", "ol", "evidence", card.evidence.map(item)),
    block("The rest of the prompt", "ul", "", card.prompt.map(item)),
    block("Retrieved, best first", "ol", "", card.passages.map(item)),
    block("Details", "dl", "", card.facts.flatMap(fact)),
  );
}

function choice(card) {
  const button = (correct) => {
    const element = make("button", nameOf(correct), correct ? "Right" : "Wrong");
    const show = () => (element.ariaPressed = labelOf(card) === correct);
    element.addEventListener("click", () => labels.set(card, labelOf(card) === correct ? null : correct));
    whenLabelled(element, show);
    return element;
  };
  return make("div", "choice", button(true), button(false));
}

function row(card) {
  const label = make("b");
  whenLabelled(label, () => (label.className = label.textContent = nameOf(labelOf(card))));
  const summary = make(
    "summary",
    "",
    make("span", `status ${card.status}`, card.status),
    make("span", "words", make("span", "question", text(card.question)), make("span", "answer", marked(card.answer))),
    make("span", "figures", card.risk !== null && `risk ${card.risk.toFixed(2)}`, label),
  );
  const details = make("details", "", summary);
  details.addEventListener("toggle", () => details.append(opened(card)), { once: true });
  return details;
}

function searchable(card) {
  return [
    card.question,
    card.answer.map(([piece]) => piece).join(""),
    card.reason,
    card.meanings.map(([, texts]) => texts.map(([wording]) => wording)),
    card.evidence,
    card.prompt,
    card.passages,
    card.facts.map(([, value]) => value),
  ].flat(2).join("\n").toLowerCase();
}

function startList(section) {
  const the = (name) => section.querySelector(`.${name}`);
  const cards = JSON.parse(the("data").textContent);
  const texts = new Map();
  const orders = {
    riskiest: (a, b) => (b.risk ?? -1) - (a.risk ?? -1),
    safest: (a, b) => (a.risk ?? 2) - (b.risk ?? 2),
    file: () => 0,
  };
  let found = [];

  function showMore() {
    const list = the("list");
    list.append(...found.slice(list.children.length, list.children.length + STEP).map(row));
    the("more").hidden = list.children.length >= found.length;
  }

  function search() {
    const words = the("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const [status, label] = [the("by-status").value, the("by-label")?.value];
    const has = (card, word) => {
      if (!texts.has(card)) texts.set(card, searchable(card));
      return texts.get(card).includes(word);
    };
    found = cards
      .filter((card) => (!status || card.status === status) && (!label || String(labelOf(card)) === label))
      .filter((card) => words.every((word) => has(card, word)))
      .sort(orders[the("order").value]);
    the("count").textContent = `${number(found.length)} of ${number(cards.length)} listed`;
    the("list").replaceChildren();
    showMore();
  }

  the("filters").addEventListener("input", search);
  the("more").addEventListener("click", showMore);
  search();
}

function sideBySide(card) {
  const sides = (className, left, right) => make("div", `sides ${className}`, left, right);
  const heads = (left, right) => sides("heads", make("h4", "", left), make("h4", "", right));
  const riskiest = card.parts.toSorted((a, b) => b.risk - a.risk);
  const claims = riskiest.filter((one, place) => one.marked || place === 0).map((one) => {
    const others = one.alternatives.map((other) => make("div", "", "A sample said: ", text(other)));
    const passage = make("div", "passage", one.evidence && text(one.evidence), ...others);
    return sides("claim", make("div", "", one.marked ? doubted(one.pieces) : marked(one.pieces)), passage);
  });
  const sources = [...card.evidence, ...card.prompt];
  const shown = sources.length ? sources : card.meanings.flatMap(([, texts]) => texts.map(([wording]) => wording));
  return [
    make("h3", "", text(card.question)),
    ...(claims.length ? [heads("Most doubtful", "What bears on it"), ...claims] : []),
    heads("The whole answer", sources.length ? "All the evidence" : "What the model said when asked again"),
    sides("", make("div", "", marked(card.answer)), make("ol", "", ...shown.map((one) => make("li", "", text(one))))),
  ];
}

// The labels that came with the page, under those made in it. The browser keeps the latter.
function openLabels({ given, name }) {
  const earlier = given.map(([key, correct]) => [JSON.stringify(key), correct]);
  let own = [];
  try {
    own = JSON.parse(localStorage.getItem(name)) ?? [];
  } catch {} // storage is off: the warning on leaving still guards the labels
  const [made, all] = [new Map(own), new Map([...earlier, ...own])];
  const entries = () => [...all].filter(([, correct]) => correct !== null);
  let unsaved = false;
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  return {
    count: () => entries().length,
    get: (card) => all.get(JSON.stringify(card.key)) ?? null,
    set(card, correct) {
      for (const map of [made, all]) map.set(JSON.stringify(card.key), correct);
      unsaved = true;
      try {
        localStorage.setItem(name, JSON.stringify([...made]));
      } catch {}
      document.querySelectorAll("[data-follows]").forEach((one) => one.dispatchEvent(new Event("labelled")));
    },
    // JSON Lines, since a spreadsheet would run an id such as =A1, and round a long number.
    save() {
      const lines = entries().map(([key, correct]) => {
        const [column, id] = JSON.parse(key);
        return `${JSON.stringify({ [column]: id, correct })}\n`;
      });
      const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
      Object.assign(make("a"), { href, download: "labels.jsonl" }).click();
      unsaved = false;
    },
  };
}

function startLabelling(section, rounds) {
  const the = (name) => section.querySelector(`.${name}`);
  const cards = JSON.parse(document.querySelector(".data").textContent);
  const queue = rounds.flatMap((round, index) =>
    round.map((place, step) => ({
      card: cards[place],
      position: `Answer ${step + 1} of ${round.length}, in round ${index + 1} of ${rounds.length}`,
    })),
  );
  const nextOpen = (from) => {
    const found = queue.findIndex(({ card }, place) => place >= from && labelOf(card) === null);
    return found < 0 ? queue.length : found;
  };
  let at = nextOpen(0);

  function show() {
    const { card, position } = queue[at] ?? {};
    const label = card && nameOf(labelOf(card));
    const notes = [position, label && `marked ${label}`, `${number(labels.count())} labelled`];
    the("progress").textContent = notes.filter(Boolean).join(" · ");
    the("current").replaceChildren(...(card ? sideBySide(card) : [make("p", "soft", "No answer is left to label.")]));
    for (const name of ["mark-right", "mark-wrong", "skip"]) the(name).disabled = !card;
    the("back").disabled = at === 0;
    the("save").disabled = labels.count() === 0;
  }

  const mark = (correct) => labels.set(queue[at].card, correct);
  const actions = {
    "mark-right": () => (mark(true), (at = nextOpen(at))),
    "mark-wrong": () => (mark(false), (at = nextOpen(at))),
    skip: () => (at += 1),
    back: () => (at -= 1),
    save: labels.save,
  };
  for (const [name, act] of Object.entries(actions)) the(name).addEventListener("click", () => (act(), show()));
  const keys = { r: "mark-right", w: "mark-wrong", s: "skip", b: "back" };
  addEventListener("keydown", (event) => {
    const { top, bottom } = the("current").getBoundingClientRect();
    const isMeant = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"));
    if (isMeant && top < innerHeight && bottom > 0 && keys[event.key]) the(keys[event.key]).click();
  });
  whenLabelled(section, show);
}

function startSlider(slider) {
  const [input, output, template] = ["input", "output", "template"].map((tag) => slider.querySelector(tag));
  const show = () => (output.textContent = template.content.children[input.value].textContent);
  input.addEventListener("input", show);
  show();
}

function startTabs(tabs) {
  const pipelines = document.querySelectorAll(".pipeline");
  const show = (chosen) =>
    tabs.forEach((tab, index) => {
      tab.ariaPressed = index === chosen;
      pipelines[index].hidden = index !== chosen;
    });
  tabs.forEach((tab, index) => tab.addEventListener("click", () => show(index)));
  show(0);
}

const queue = JSON.parse(document.querySelector(".queue")?.textContent ?? "null");
const labels = queue && openLabels(queue);
if (queue) startLabelling(document.querySelector("#label"), queue.rounds);
document.querySelectorAll(".listing").forEach(startList);
document.querySelectorAll(".slider").forEach(startSlider);
startTabs(document.querySelectorAll(".tabs button"));
