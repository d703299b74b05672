// Follows a container's log. It lets go while the tab is hidden, to spare the browser's few connections.

const maxCharacters = 500_000;
const retryDelay = 3000;
const colours = /\x1b\[[0-9;?]*[A-Za-z]/g;

const view = document.querySelector("[data-log]");
const status = document.getElementById("log-status");
let current;

function say(text) {
  status.hidden = !text;
  status.textContent = text.charAt(0).toUpperCase() + text.slice(1);
}

async function stream(signal) {
  const response = await fetch(view.dataset.log, { signal });
  if (!response.ok) {
    const plain = response.headers.get("Content-Type")?.startsWith("text/plain");
    return say(plain ? await response.text() : "The log cannot be read just now.");
  }
  say("");
  const text = new Text();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 40;
    text.appendData(chunk.value.replaceAll(colours, ""));
    text.deleteData(0, Math.max(0, text.length - maxCharacters));
    if (!text.isConnected) view.replaceChildren(text);
    if (atEnd) view.scrollTop = view.scrollHeight;
  }
}

async function follow() {
  current?.abort();
  const { signal } = (current = new AbortController());
  while (!signal.aborted && !document.hidden) {
    await stream(signal).catch(() => signal.aborted || say("The log broke off. Trying again…"));
    await new Promise((resolve) => setTimeout(resolve, retryDelay));
  }
}

if (view) {
  document.addEventListener("visibilitychange", follow);
  follow();
}
