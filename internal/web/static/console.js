// Completes a partial page, and refreshes a live one. Every page also works without this script.
"use strict";

// Their sum bounds the time until a page says that the daemon does not respond.
const refreshIntervalMs = 2000;
const refreshTimeoutMs = 6000;

const main = document.querySelector("main");
const alertBanner = document.getElementById("alert");

// patchNode makes current equal to updated. Unchanged nodes stay, which preserves focus, input and text selection.
function patchNode(current, updated) {
  if (current.nodeName !== updated.nodeName || current.id !== updated.id) {
    current.replaceWith(updated);
  } else if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.nodeValue !== updated.nodeValue) current.nodeValue = updated.nodeValue;
  } else if (!current.isEqualNode(updated)) {
    for (const name of current.getAttributeNames()) {
      if (!updated.hasAttribute(name)) current.removeAttribute(name);
    }
    for (const { name, value } of updated.attributes) {
      if (current.getAttribute(name) !== value) current.setAttribute(name, value);
    }
    const currentChildren = [...current.childNodes];
    const updatedChildren = [...updated.childNodes];
    updatedChildren.forEach((child, i) => {
      if (i < currentChildren.length) patchNode(currentChildren[i], child);
      else current.append(child);
    });
    currentChildren.slice(updatedChildren.length).forEach((child) => child.remove());
  }
}

// showFailure marks the page as out of date, in the tab's title too.
function showFailure(title, detail) {
  document.title = `${title} · syncd`;
  alertBanner.textContent = `${title}. ${detail}`;
  alertBanner.hidden = false;
  document.body.classList.add("stale");
}

// updatePage replaces the content of main with that of the page at href.
async function updatePage(href, signal) {
  // fetch refuses a URL with credentials, which a page opened as http://user:token@host/ passes on to its links.
  const url = Object.assign(new URL(href), { username: "", password: "" });
  let response, text;
  try {
    response = await fetch(url, { signal, headers: { "X-Requested-With": "fetch" } });
    text = await response.text();
  } catch (error) {
    const title = error.name === "TimeoutError" ? "The daemon does not respond" : "The daemon cannot be reached";
    showFailure(title, "This page is out of date.");
    return;
  }
  const updated = new DOMParser().parseFromString(text, "text/html");
  if (response.status === 401) {
    showFailure("The token has changed", "Reload this page, and enter the new one.");
  } else if (!response.ok) {
    showFailure("The page cannot be updated", updated.getElementById("error")?.textContent ?? `HTTP ${response.status}`);
  } else {
    patchNode(main, updated.querySelector("main"));
    document.title = updated.title;
    alertBanner.hidden = true;
    document.body.classList.remove("stale");
  }
}

async function keepPageCurrent() {
  const completeLink = document.getElementById("complete");
  if (completeLink) {
    completeLink.hidden = true;
    await updatePage(completeLink.href);
    completeLink.hidden = false;
  }
  // A hidden tab refreshes too, as often as the browser lets it, so that its title stays true.
  while ("live" in main.dataset) {
    await new Promise((resolve) => setTimeout(resolve, refreshIntervalMs));
    await updatePage(location.href, AbortSignal.timeout(refreshTimeoutMs));
  }
}

keepPageCurrent();
