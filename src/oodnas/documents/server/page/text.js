// Typed text. It is translated by sentence, so an edit keeps the other sentences and what was chosen for them.
import { $, ask, element, model, pair, saved, say, server } from "./common.js";

const BATCH = 32; // sentences in one request
const UNSURE = 0.2; // a confidence below this is pointed out

// Both `wanted` and `shown` are a text and its languages. `shown` has `sentences`, which may still lack their `answer`.
let wanted, shown = { sentences: [] };
let current = 0; // the sentence whose doubts and alternatives are listed: the first that an edit changed, or one that was chosen
let timer, isWorking = false;

const translationOf = (sentence) => saved.choices[sentence.key] ?? sentence.answer?.text ?? "…";
const isWhole = () => shown.sentences.every((sentence) => sentence.answer);
const isFresh = () => shown.text === $("source").value && shown.model === model() && isWhole();

// One request is under way at a time, and each is chosen by what the page lacks at that moment.
export async function translate() {
  wanted = { text: $("source").value, model: model(), languages: pair() };
  showSource();
  if (isWorking) return;
  isWorking = true;
  for (let asked; asked !== wanted; ) {
    asked = wanted;
    try {
      const draft = asked.text === shown.text && asked.model === shown.model ? shown : await split(asked);
      say("text", "");
      while (asked === wanted && (draft !== shown || !isWhole())) await translateMore(draft);
      if (asked === wanted) await findAlternatives(shown.sentences[current]);
    } catch (error) {
      say("text", error.message);
    }
  }
  isWorking = false;
}

async function split({ text, model, languages }) {
  if (text.length > server.charLimit) throw new Error("That is too long to type in. Save it as a file, and drop that here.");
  const answers = new Map(shown.sentences.map((sentence) => [sentence.key, sentence.answer]));
  const sentences = [];
  let end = 0;
  for (const piece of text.trim() ? await ask("sentences", { q: text, ...languages }) : []) {
    const source = piece.trim(), start = text.indexOf(source, end), key = `${languages.source} ${languages.target} ${source}`;
    if (!source) continue;
    sentences.push({ source, languages, key, gap: text.slice(end, start), answer: answers.get(key) });
    end = start + source.length;
  }
  return { text, model, languages, sentences };
}

// The old translation stays on the page until the first part of the new one has come.
async function translateMore(draft) {
  const missing = draft.sentences.filter((sentence) => !sentence.answer).slice(0, BATCH);
  if (missing.length) {
    const found = await ask("translate", { q: missing.map((sentence) => sentence.source), ...draft.languages });
    missing.forEach((sentence, n) => {
      sentence.answer = { text: found.translatedText[n], confidence: found.confidence[n], doubts: found.doubts[n] };
    });
  }
  const isNew = draft !== shown, place = missing.length ? draft.sentences.indexOf(missing[0]) : current;
  if (isNew) current = place < draft.sentences.length ? place : 0;
  shown = draft;
  showTranslation();
  if (isNew && missing.length) $("target").scrollTop = $("target").children[current].offsetTop - $("target").clientHeight / 3;
}

// Alternatives need a wider beam, so they are found for one sentence, after the translation.
async function findAlternatives(sentence) {
  const { alternatives } = shown.model;
  if (!sentence || sentence.answer.others || !alternatives) return;
  const found = await ask("translate", { q: sentence.source, alternatives, ...sentence.languages });
  sentence.answer.others = [found.translatedText, ...found.alternatives];
  showSentence();
}

// Return the text as nodes, with a mark on each doubtful word.
function marked(text, doubts = []) {
  if (!doubts.length) return [text];
  const words = doubts.map((doubt) => doubt.text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).sort((a, b) => b.length - a.length);
  const letter = "[\\p{Cased}\\p{M}]"; // other scripts may have no spaces between their words
  const parts = text.split(new RegExp(`(?<!${letter})(${words.join("|")})(?!${letter})`, "u"));
  return parts.map((part, n) => (n % 2 ? element("mark", {}, part) : part));
}

function showSource() {
  const text = $("source").value, nodes = [];
  let end = 0;
  for (const { source, answer } of shown.model === model() ? shown.sentences : []) {
    const start = answer?.doubts.length ? text.indexOf(source, end) : -1;
    if (start < 0) continue;
    nodes.push(text.slice(end, start), ...marked(source, answer.doubts));
    end = start + source.length;
  }
  $("marks").replaceChildren(...nodes, `${text.slice(end)}\u200b`); // which gives an empty last line its height
  const [length, most] = [text.length, server.charLimit].map((count) => count.toLocaleString());
  $("count").textContent = text.length > server.charLimit / 2 ? `${length} of ${most} characters` : "";
  $("target").setAttribute("aria-busy", !isFresh());
  $("copy").disabled = !isFresh() || !shown.sentences.length;
  $("done").textContent = "";
}

function showTranslation() {
  $("target").replaceChildren(...shown.sentences.flatMap((sentence, n) => {
    const { confidence, doubts } = sentence.key in saved.choices ? {} : sentence.answer ?? {};
    const span = element("span", { onclick: () => select(n) }, ...marked(translationOf(sentence), doubts));
    span.classList.toggle("unsure", confidence < UNSURE);
    const needsSpace = n > 0 && !/[。！？]$/.test(translationOf(shown.sentences[n - 1]));
    return [sentence.gap || (needsSpace ? " " : ""), span];
  }));
  showSource();
  showSentence();
}

function showSentence() {
  const sentence = shown.sentences[current], count = shown.sentences.length;
  const { text, confidence, doubts = [], others = [] } = sentence?.answer ?? {};
  [...$("target").children].forEach((span, n) => span.classList.toggle("current", count > 1 && n === current));
  $("steps").hidden = count < 2;
  $("place").textContent = `${current + 1} of ${count}`;
  $("correct").hidden = !server.suggestions || !text;
  $("unsure").hidden = !(confidence < UNSURE);
  $("check").hidden = !doubts.length;
  $("doubts").replaceChildren(...doubts.map(({ text, why }) => element("li", {}, element("mark", { dir: "auto" }, text), ` ${why}`)));
  const choices = [...new Set([text, ...others])].filter((one) => one && one !== translationOf(sentence));
  $("others").hidden = !choices.length;
  $("alternatives").replaceChildren(...choices.map((choice) => {
    const button = element("button", { type: "button", dir: "auto", onclick: () => choose(sentence, choice) }, choice);
    return element("li", {}, button);
  }));
}

function select(place) {
  current = (place + shown.sentences.length) % shown.sentences.length;
  $("target").children[current].scrollIntoView({ block: "nearest" });
  showSentence();
  translate();
}

function choose(sentence, translation) {
  saved.choices[sentence.key] = translation;
  showTranslation();
  $("copy").focus();
}

function correct(sentence) {
  $("original").textContent = sentence.source;
  $("corrected").value = translationOf(sentence);
  $("correction").hidden = false;
  $("corrected").focus();
  $("save").scrollIntoView({ block: "nearest" });
  $("correction").onsubmit = async (event) => {
    event.preventDefault();
    const translation = $("corrected").value.trim();
    $("save").disabled = true;
    try {
      await ask("suggest", { q: sentence.source, s: translation, ...sentence.languages });
      $("correction").reset();
      choose(sentence, translation);
      $("done").textContent = "Saved";
    } catch (error) {
      say("correction", error.message);
    }
    $("save").disabled = false;
  };
}

async function copy() {
  let isCopied = true;
  try {
    await navigator.clipboard.writeText($("target").textContent);
  } catch { // a page that is served over plain HTTP has no clipboard, and a browser may refuse it
    getSelection().selectAllChildren($("target"));
    isCopied = document.execCommand("copy");
  }
  $("done").textContent = isCopied ? "Copied" : "The browser would not copy. The text is selected for you.";
}

$("source").oninput = () => {
  saved.text = $("source").value;
  showSource();
  clearTimeout(timer);
  timer = setTimeout(translate, server.frontendTimeout);
};
$("copy").onclick = copy;
$("previous").onclick = () => select(current - 1);
$("next").onclick = () => select(current + 1);
$("correct").onclick = () => correct(shown.sentences[current]);
$("correction").onreset = () => {
  $("correction").hidden = true;
  say("correction", "");
};
