// What the page's parts share. Text from the user, a file or a model enters the page only as text, never as markup.

const PATIENCE = 10_000; // milliseconds before a silent server is asked again
const RETRY = 2_000;
const PASSING = [408, 429, 502, 503, 504]; // statuses after which the same request may succeed

export const $ = (id) => document.getElementById(id);
export const server = {}; // the answer of /models
export const model = () => server.models[$("pair").selectedIndex];
export const pair = () => ({ source: model().source.code, target: model().target.code });
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// What survives a reload, until the tab is closed. A browser may forbid storage.
export const saved = { key: "", text: "", pair: "", choices: {} };
try {
  Object.assign(saved, JSON.parse(sessionStorage.getItem("oodnas")));
  for (const name of ["pagehide", "visibilitychange"]) addEventListener(name, () => sessionStorage.setItem("oodnas", JSON.stringify(saved)));
} catch {}

// Each topic's message stays at the top of the screen until it is replaced by an empty one.
const messages = new Map();
export function say(topic, message) {
  messages.set(topic, message);
  const shown = [...messages.values()].find(Boolean) ?? "";
  if ($("error").textContent !== shown) $("error").textContent = shown;
}

// Ask until the server answers. Only a refusal of this very request is thrown, or the caller's abort.
export async function ask(path, fields, signal = new AbortController().signal) {
  let patience = PATIENCE;
  signal.addEventListener("abort", () => say(path, ""));
  for (;;) {
    const late = new AbortController();
    const timer = fields.file ? null : setTimeout(() => late.abort(), patience); // a file may take minutes
    const { status, answer } = await post(path, fields, AbortSignal.any([signal, late.signal]));
    clearTimeout(timer);
    signal.throwIfAborted();
    if (status === 403 && answer.error.includes("API key")) {
      say(path, saved.key && "The server does not accept that API key.");
      await newKey();
    } else if (late.signal.aborted) {
      say(path, "The server is not answering. Still trying…");
      patience *= 2; // it may only be slow
    } else if (!status || PASSING.includes(status)) {
      say(path, `The server ${status === 429 ? "is busy" : "cannot be reached"}. Still trying…`);
      await sleep(RETRY);
    } else {
      say(path, "");
      if (status !== 200 || answer?.error) throw new Error(answer.error);
      return answer;
    }
  }
}

// The status is 0 if no whole answer came.
async function post(path, fields, signal) {
  fields = { ...fields, api_key: saved.key };
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  const options = fields.file ? { body: form } : { body: JSON.stringify(fields), headers: { "Content-Type": "application/json" } };
  try {
    const response = await fetch(path, { method: "POST", signal, ...options });
    const isOurs = response.headers.get("Content-Type")?.includes("json");
    return { status: response.status, answer: isOurs ? await response.json() : { error: `The server answered ${response.status}.` } };
  } catch {
    return { status: 0 };
  }
}

function newKey() {
  $("key-form").hidden = false;
  $("key").focus();
  $("key").select();
  return new Promise((resolve) => $("key-form").addEventListener("submit", resolve, { once: true }));
}

$("key-form").onsubmit = (event) => {
  event.preventDefault();
  saved.key = $("key").value;
  $("key-form").hidden = true;
  $("source").focus();
};
