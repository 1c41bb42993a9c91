// Text from the user, a file or a model enters the page only as textContent, never as markup.
"use strict";

const PAUSE = 300; // milliseconds after the last key
const ALTERNATIVES = 3;
const $ = (id) => document.getElementById(id);
let server, timer, isTranslating = false, apiKey = "";

const model = () => server.models[$("pair").selectedIndex];
const pair = () => ({ source: model().source.code, target: model().target.code, api_key: apiKey });

function element(tag, text, ...children) {
  const made = document.createElement(tag);
  made.textContent = text;
  made.append(...children);
  return made;
}

async function post(path, body) {
  const options = body instanceof FormData ? { body } : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(path, { method: "POST", ...options }).catch(() => {
    throw new Error("The server cannot be reached. Is it still running?");
  });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

async function start() {
  try {
    server = await post("models", { api_key: apiKey });
  } catch (error) {
    $("key-form").hidden = error.status !== 403;
    $("error").textContent = error.status === 403 && !apiKey ? "" : error.message;
    $("key").focus();
    return;
  }
  $("pair").replaceChildren(...server.models.map((one) => element("option", `${one.source.name} to ${one.target.name}`)));
  $("file").accept = server.suffixes.join(",");
  $("key-form").hidden = true;
  $("pair").hidden = $("translator").hidden = false;
  showModel();
  $("source").focus();
}

function showModel() {
  const { source, target, data, tests, failures } = model();
  $("source-name").textContent = source.name;
  $("target-name").textContent = target.name;
  $("source").lang = source.code;
  $("target").lang = $("alternatives").lang = target.code;
  $("data").textContent = [data || "Its training text is not recorded.", tests.length ? "" : "It has not been scored."].join(" ");
  $("scores").hidden = !tests.length;
  $("tests").replaceChildren(...tests.map((test) => {
    const isHome = test.name === "in_domain";
    const name = isHome ? "Text like its training text" : `${test.name} (another domain)`;
    const figures = [test.chrf, test.bleu, test.copy_chrf].map((figure) => element("td", figure?.toFixed(1) ?? "–"));
    return element("tr", "", element("td", name), ...figures);
  }));
  $("failures").replaceChildren(...failures.map((failure) => element("li", failure)));
  translate();
}

function show(text, alternatives) {
  $("target").textContent = text;
  $("copy").disabled = !text;
  $("copied").textContent = "";
  $("others").hidden = !alternatives.length;
  $("alternatives").replaceChildren(...alternatives.map((other, index) => {
    const button = Object.assign(element("button", other), { type: "button", dir: "auto" });
    button.onclick = () => {
      show(other, alternatives.map((one, place) => (place === index ? text : one)));
      $("copy").focus();
    };
    return element("li", "", button);
  }));
}

// One request is under way at a time. If the text has changed meanwhile, its answer is dropped and it is sent again.
async function translate() {
  if (isTranslating) return;
  const q = $("source").value, asked = model();
  let answer = { translatedText: "" }, failure = "";
  isTranslating = true;
  $("target").setAttribute("aria-busy", "true");
  try {
    if (q.length > server.limits.characters) throw new Error("That is too long to type in. Save it as a file, and drop that here.");
    if (q.trim()) answer = await post("translate", { q, alternatives: ALTERNATIVES, ...pair() });
  } catch (error) {
    failure = error.message;
  }
  isTranslating = false;
  if (q !== $("source").value || asked !== model()) return translate();
  $("target").setAttribute("aria-busy", "false");
  $("error").textContent = failure;
  show(answer.translatedText, answer.alternatives ?? []);
}

async function translateFile(file) {
  const status = $("file-status"), form = new FormData();
  for (const [key, value] of Object.entries({ file, ...pair() })) form.append(key, value);
  status.textContent = `Translating ${file.name}…`;
  try {
    if (file.size > server.limits.file) throw new Error(`${file.name} is over ${server.limits.file >> 20} MB. Split it.`);
    const { translatedFileUrl, warning } = await post("translate_file", form);
    const link = element("a", `Download the translation of ${file.name}`);
    Object.assign(link, { href: `download_file/${translatedFileUrl.split("/").pop()}`, download: "" });
    status.replaceChildren(link, ...(warning ? [element("br", ""), element("strong", warning)] : []));
    link.click();
  } catch (error) {
    status.textContent = error.message;
  }
  $("file").value = "";
}

async function copy() {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText($("target").textContent);
  } else { // a page that is served over plain HTTP has no clipboard
    getSelection().selectAllChildren($("target"));
    document.execCommand("copy");
  }
  $("copied").textContent = "Copied";
}

$("source").oninput = () => {
  const [length, most] = [$("source").value.length, server.limits.characters];
  $("count").textContent = length > most / 2 ? `${length.toLocaleString()} of ${most.toLocaleString()} characters` : "";
  clearTimeout(timer);
  timer = setTimeout(translate, PAUSE);
};
$("pair").onchange = showModel;
$("copy").onclick = copy;
$("file").onchange = () => $("file").files[0] && translateFile($("file").files[0]);
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  apiKey = $("key").value;
  start();
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!server || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") translateFile(event.dataTransfer.files[0]);
  });
}
start();
