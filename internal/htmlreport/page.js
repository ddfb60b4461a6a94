"use strict";
// The page is complete without this script, which only adds the controls.
const all = (selector) => [...document.querySelectorAll(selector)];
const [theme, filters, search, severity, nothing] =
  ["theme", "filters", "search", "severity", "nothing"].map((id) => document.getElementById(id));

theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});

if (filters) {
  filters.hidden = false;
  const findings = all("nav li").map((row) => {
    const parts = [row, document.getElementById("finding-" + row.dataset.finding)].filter(Boolean);
    const words = parts.flatMap((part) => [...part.querySelectorAll(".what, h2, .summary, h3 code, dd")]);
    return { row, parts, text: words.map((part) => part.textContent).join(" ").toLowerCase() };
  });
  filters.addEventListener("input", () => {
    for (const { row, parts, text } of findings) {
      const shown = text.includes(search.value.trim().toLowerCase()) && (!severity.value || row.classList.contains(severity.value));
      parts.forEach((part) => { part.hidden = !shown; });
    }
    nothing.hidden = findings.some(({ row }) => !row.hidden);
  });
}

for (const button of all(".copy")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const command = button.closest("section").querySelector("pre");
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  });
}

addEventListener("beforeprint", () => all("details").forEach((details) => { details.open = true; }));
