// Starting the page, and describing the chosen model. text.js translates what is typed, and files.js documents.
import { $, ask, element, model, saved, say, server } from "./common.js";
import "./files.js";
import { translate } from "./text.js";

function showModel() {
  const { source, target, data, tests, failures } = model();
  saved.pair = $("pair").value;
  $("source-name").textContent = source.name;
  $("target-name").textContent = target.name;
  $("source").lang = $("marks").lang = source.code;
  $("target").lang = $("alternatives").lang = $("corrected").lang = target.code;
  $("data").textContent = [data || "Its training text is not recorded.", tests.length ? "" : "It has not been scored."].join(" ");
  $("scores").hidden = !tests.length;
  $("tests").replaceChildren(...tests.map((test) => {
    const name = test.name === "in_domain" ? "Text like its training text" : `${test.name} (another domain)`;
    const cells = [name, ...[test.chrf, test.bleu, test.copy_chrf].map((figure) => figure?.toFixed(1) ?? "–")];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  }));
  $("failures").replaceChildren(...failures.map((failure) => element("li", {}, failure)));
  translate();
}

function start(description) {
  Object.assign(server, description);
  $("pair").replaceChildren(...server.models.map(({ source, target }) => {
    const value = `${source.code} ${target.code}`;
    return element("option", { value, selected: value === saved.pair }, `${source.name} to ${target.name}`);
  }));
  $("pair").onchange = showModel;
  $("file").accept = server.supportedFilesFormat.join(",");
  $("source").value = saved.text;
  $("pair").hidden = $("translator").hidden = false;
  showModel();
  $("source").focus();
}

ask("models", {}).then(start, (error) => say("start", error.message));
