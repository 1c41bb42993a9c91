// Documents. They are sent one at a time, and each has a row that says how it stands.
import { $, ask, element, pair, server, sleep } from "./common.js";

const POLL = 1000; // milliseconds between questions about progress
const ENCODINGS = {
  "windows-1252": "Western European",
  "windows-1250": "Central European",
  "windows-1251": "Cyrillic",
  "windows-1253": "Greek",
  "windows-1254": "Turkish",
  "windows-1255": "Hebrew",
  "windows-1256": "Arabic",
  "windows-1257": "Baltic",
  "windows-1258": "Vietnamese",
  "windows-874": "Thai",
  gb18030: "Simplified Chinese",
  big5: "Traditional Chinese",
  shift_jis: "Japanese",
  "euc-kr": "Korean",
};
let queue = Promise.resolve();

const button = (label, onclick) => element("button", { type: "button", onclick }, label);

function show(row, ...contents) {
  row.replaceChildren(...contents);
  for (const one of [$("file-status").lastChild, row]) one.scrollIntoView({ block: "nearest" }); // both, if they fit
}

function add(file, languages = pair(), row = $("file-status").appendChild(element("li", { className: "row" }))) {
  const ending = new AbortController(), bar = element("progress", { value: 0, ariaLabel: file.name });
  const again = (label, read = async () => file) => button(label, async () => add(await read(), languages, row));
  show(row, file.name, bar, button("Cancel", () => {
    ending.abort();
    show(row, `${file.name} was cancelled.`, again("Translate it"));
  }));
  queue = queue.then(async () => {
    try {
      const { link, warning } = await translate(file, languages, bar, ending.signal);
      if (warning) show(row, link, element("strong", {}, warning));
      else row.replaceChildren(link);
      link.click();
    } catch (error) {
      if (!ending.signal.aborted) show(row, ...failure(file, error, again));
    }
    ending.abort();
  });
}

// The translation is fetched at once, so that its link works for as long as the page is open.
async function translate(file, languages, bar, signal) {
  if (file.size > server.fileLimit) throw new Error(`${file.name} is over ${server.fileLimit >> 20} MB. Split it.`);
  const content = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. If it is a folder, choose the files in it.`);
  });
  const job = crypto.getRandomValues(new Uint32Array(4)).join("");
  watch(job, bar, signal).catch(() => {}); // it ends by being aborted
  const { translatedFileUrl, warning } = await ask("translate_file", { file: new File([content], file.name), job, ...languages }, signal);
  try {
    const response = await fetch(`download_file/${translatedFileUrl.split("/").pop()}`, { signal });
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]); // which an error lacks
    return { link: element("a", { href: URL.createObjectURL(await response.blob()), download: name }, `Download ${name}`), warning };
  } catch {
    throw Object.assign(new Error(`The translation of ${file.name} was lost on its way here.`), { mayPass: true });
  }
}

async function watch(job, bar, signal) {
  bar.removeAttribute("value");
  for (;;) {
    await sleep(POLL);
    const share = await ask("progress", { job }, signal);
    if (share) bar.value = share;
  }
}

// Only the person knows an old file's encoding. The browser then converts it.
function failure(file, error, again) {
  const message = (text) => element("span", { className: "failure" }, text);
  if (!error.message.includes("is not valid UTF-8")) return [message(error.message), ...(error.mayPass ? [again("Try again")] : [])];
  const options = Object.entries(ENCODINGS).map(([value, name]) => element("option", { value }, name));
  const encoding = element("select", { ariaLabel: "Encoding" }, ...options);
  const converted = async () => new File([new TextDecoder(encoding.value).decode(await file.arrayBuffer())], file.name);
  return [message(`${file.name} is not saved as UTF-8. Choose the kind of text that it holds.`), encoding, again("Translate it", converted)];
}

$("file").onchange = () => {
  for (const file of $("file").files) add(file);
  $("file").value = "";
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!server.models || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") for (const file of event.dataTransfer.files) add(file);
  });
}
