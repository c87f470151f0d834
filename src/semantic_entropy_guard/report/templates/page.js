// The list of answers, the threshold slider and the tabs. A log's text is only ever set as text.
const STEP = 25;
const number = (n) => n.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean)); // a string becomes a text node
  return element;
}

// A <bdi> keeps right-to-left text, and the marks that reorder text, from moving what is beside it.
const text = (...pieces) => make("bdi", "", ...pieces);
const marked = (answer) => text(...answer.map(([piece, mark]) => (mark ? make("mark", "", piece) : piece)));
const block = (title, tag, className, items) =>
  items.length > 0 && make("div", "block", make("h4", "", title), make(tag, className, ...items));

function meaning([share, texts], index) {
  const fill = make("i", index === 0 ? "blue" : "grey");
  fill.style.width = percent(share);
  const wordings = texts.map(([wording, times]) =>
    make("div", "", text(wording), times > 1 && make("small", "", ` × ${times}`)),
  );
  return make("li", "", make("span", "track", fill), make("b", "", percent(share)), make("div", "", ...wordings));
}

function part({ text: words, risk, marked: mark, alternatives, evidence }) {
  const notes = alternatives.map((other) => make("small", "", "A sample said: ", text(other)));
  if (evidence) notes.push(make("small", "", "Evidence: ", text(evidence)));
  const body = make("div", "", make(mark ? "mark" : "span", "", text(words)), ...notes);
  return make("li", "", make("b", "", risk.toFixed(2)), body);
}

function opened(card) {
  const item = (words) => make("li", "", text(words));
  const fact = ([name, value]) => [make("dt", "", name), make("dd", "", text(value))];
  return make(
    "div",
    "opened",
    card.reason && make("p", "reason", text(card.reason)),
    block("Meanings among the answer and its samples (the answer's is first)", "ul", "meanings", card.meanings.map(meaning)),
    block("Risk of each sentence or field", "ul", "parts", card.parts.map(part)),
    block("Evidence in the prompt", "ol", "evidence", card.evidence.map(item)),
    block("The rest of the prompt", "ul", "", card.prompt.map(item)),
    block("Retrieved, best first", "ol", "", card.passages.map(item)),
    block("Details", "dl", "", card.facts.flatMap(fact)),
  );
}

function row(card) {
  const label = card.correct === null ? null : card.correct ? "right" : "wrong";
  const summary = make(
    "summary",
    "",
    make("span", `status ${card.status}`, card.status),
    make("span", "words", make("span", "question", text(card.question)), make("span", "answer", marked(card.answer))),
    make("span", "figures", card.risk !== null && `risk ${card.risk.toFixed(2)}`, label && make("b", label, label)),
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
      .filter((card) => (!status || card.status === status) && (!label || String(card.correct) === label))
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

document.querySelectorAll(".listing").forEach(startList);
document.querySelectorAll(".slider").forEach(startSlider);
startTabs(document.querySelectorAll(".tabs button"));
