// The server renders each section. This keeps them fresh, and sends their forms as commands.

const TICK_MS = 1000;
const sections = [...document.querySelectorAll("section[data-every]")];
const fetchedAt = new Map(sections.map((section) => [section, Date.now()]));
const shown = new Map();
let pressed = false;
let latestRequest = 0;
let toastTimer;

function isEdited(field) {
  if (field.options) return [...field.options].some((each) => each.selected !== each.defaultSelected);
  return field.value !== field.defaultValue || field.checked !== field.defaultChecked;
}

// What the user has entered, and where they are, outlasts the new content.
function replace(section, html) {
  const edited = [...section.querySelectorAll("input[id], select[id]")].filter(isEdited);
  const focused = section.contains(document.activeElement) && document.activeElement.id;
  section.innerHTML = html;
  shown.set(section, html);
  for (const { id, value, checked } of edited) {
    const field = document.getElementById(id);
    if (field) Object.assign(field, { value, checked });
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function isInUse(section) {
  const typing = section.querySelector(":is(input:not([type=radio]), select):focus");
  return pressed || (typing && document.hasFocus());
}

async function refresh(due) {
  const request = ++latestRequest;
  const query = new URLSearchParams(due.map((section) => ["name", section.id]));
  let answer;
  try {
    const response = await fetch(`/sections?${query}`, { signal: AbortSignal.timeout(20_000) });
    answer = response.ok ? await response.json() : { fault: await response.text() };
  } catch {
    answer = { fault: "The page's server does not answer." };
  }
  if (request !== latestRequest) return;
  document.getElementById("fault").textContent = answer.fault ?? "";
  document.querySelector("main").inert = Boolean(answer.fault);
  for (const section of sections) {
    const html = answer.sections?.[section.id];
    if (answer.fault) fetchedAt.set(section, 0);
    if (html === undefined || isInUse(section)) continue;
    fetchedAt.set(section, Date.now());
    if (html !== shown.get(section)) replace(section, html);
  }
}

// A page that nobody sees does not wake the daemon.
async function keepFresh() {
  const due = sections.filter((each) => Date.now() - fetchedAt.get(each) >= 1000 * each.dataset.every);
  if (due.length && !document.hidden) await refresh(due);
  setTimeout(keepFresh, TICK_MS);
}

function toast(text, refused) {
  const element = document.getElementById("toast");
  element.textContent = text;
  element.classList.toggle("refused", refused);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), refused ? 8000 : 2500);
}

// Each field is an argument, and an empty one is null. A field named "+" holds several, as JSON.
function argumentsOf(form, submitter) {
  const beside = form.dataset.with ? new FormData(document.getElementById(form.dataset.with)) : [];
  const given = {};
  for (const [name, value] of [...beside, ...new FormData(form)]) {
    if (name === "+") Object.assign(given, JSON.parse(value));
    else if (value && form.elements[name]?.type === "datetime-local") given[name] = new Date(value);
    else given[name] = value || null;
  }
  if (submitter?.name) given[submitter.name] = submitter.value || null;
  return given;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (!form.dataset.command) return;
  try {
    const response = await fetch(`/command/${form.dataset.command}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(argumentsOf(form, event.submitter)),
    });
    if (!response.ok) return toast(await response.text(), true);
  } catch {
    return toast("Not sent: the page's server does not answer.", true);
  }
  toast(form.dataset.done ?? "Done", false);
  if ("reset" in form.dataset) form.reset();
  if (document.activeElement.matches("input, select")) document.activeElement.blur();
  await refresh(sections);
});

// A finger is wider than a point, so the nearest one within reach is meant.
document.addEventListener("click", (event) => {
  const plot = event.target.closest("[data-picks]");
  if (!plot) return;
  let nearest;
  let reach = 44;
  for (const point of plot.querySelectorAll("[data-value]")) {
    const { x, y, width, height } = point.getBoundingClientRect();
    const distance = Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
    if (distance < reach) [nearest, reach] = [point, distance];
  }
  if (!nearest) return;
  const form = plot.closest("form");
  form.elements[plot.dataset.picks].value = nearest.dataset.value;
  form.requestSubmit();
});

// A button that is replaced under the finger would lose its click.
for (const name of ["pointerdown", "pointerup", "pointercancel", "contextmenu"]) {
  document.addEventListener(name, () => (pressed = name === "pointerdown"));
}
keepFresh();
