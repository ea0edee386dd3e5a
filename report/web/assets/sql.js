// The SQL box.

import { element, make, request } from "./api.js";

const form = element("#sql-form", HTMLFormElement);
const text = element("#sql-text", HTMLTextAreaElement);
const status = element("#sql-status", HTMLOutputElement);
const result = element("#sql-result", HTMLDivElement);

async function ask() {
  status.value = "Running…";
  result.replaceChildren();
  /** @type {{Ok?: {columns: string[], rows: string[][], isCut: boolean}, Err?: string}} */
  const { Ok: answer, Err: mistake } = await (await request("sql", {}, text.value)).json();
  if (!answer) throw new Error(mistake);
  const head = make("tr", ...answer.columns.map((name) => make("th", name)));
  const rows = answer.rows.map((row) => make("tr", ...row.map((cell) => make("td", cell))));
  result.append(make("table", head, ...rows));
  const count = `${rows.length} row${rows.length === 1 ? "" : "s"}`;
  status.value = answer.isCut ? `The first ${count}; \`rocprof-dist query\` gives all` : count;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  ask().catch((error) => {
    status.value = error.message;
  });
});
text.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
