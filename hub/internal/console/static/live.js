// Keeps the elements marked data-live up to date. It polls, since the hub speaks HTTP/1.1, where a few
// tabs that each held a stream would use up the browser's connections.

const offline = document.getElementById("offline");
const stale = document.getElementById("stale");
let address = document.body.dataset.self;
let period = Number(document.body.dataset.refresh);
let timer, latest = 0, leaving = false;

// refine gives some of the address's parameters new lists of values, and shows the result from its first page.
export function refine(parameters) {
  const next = new URL(address, location.origin);
  next.searchParams.delete("page");
  for (const [name, values] of parameters) {
    next.searchParams.delete(name);
    for (const value of values.filter(Boolean)) next.searchParams.append(name, value);
  }
  address = next.pathname + next.search;
  history.replaceState(null, "", address);
  schedule(150);
}

function schedule(delay) {
  clearTimeout(timer);
  latest++;
  if (period && !document.hidden && !leaving) timer = setTimeout(refresh, delay);
}

// XMLHttpRequest parses a document with no scripts, and with no string for Trusted Types to object to.
function load(url) {
  return new Promise((resolve) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: 20000 });
    request.open("GET", url);
    request.onloadend = () => resolve(request);
    request.send();
  });
}

function isEdited(field) {
  return ["checkbox", "radio"].includes(field.type) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

async function refresh() {
  const asked = latest;
  const { status, response: fresh } = await load(address);
  if (asked !== latest) return;
  // What was typed into a form is worth more than an early word that the session has ended.
  const typing = [...document.querySelectorAll("form[method=post] :is(input:not([type=hidden]), textarea)")].some(isEdited);
  const refused = [401, 403, 404].includes(status);
  if (refused && !typing) return location.replace(address);
  stale.hidden = !refused;
  offline.hidden = status > 0 && status < 500;
  if (status === 200) {
    for (const region of document.querySelectorAll("[data-live]")) {
      const replacement = fresh.getElementById(region.id);
      if (replacement) morph(region, replacement);
    }
    period = Number(fresh.body.dataset.refresh);
    follow();
  }
  schedule(period);
}

// morph makes an element like another with the fewest changes, so that focus, typing and open menus survive.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  // A form's fields hide its properties of the same name, such as id.
  const keyOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const spare = Map.groupBy([...old.childNodes], keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(keyOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  // Moving an element takes its focus, so the others move around the one that has it.
  let next = old.firstChild;
  for (const child of children) {
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

// follow takes a link that the page has been waiting for.
function follow() {
  const link = document.querySelector("[data-go]");
  if (!link) return;
  leaving = true;
  history.replaceState(null, "", location.pathname); // so that Back does not lead forward again
  location.assign(link.href);
}

document.addEventListener("visibilitychange", () => schedule(0));
addEventListener("pageshow", (event) => event.persisted && location.reload());
follow();
schedule(period);
