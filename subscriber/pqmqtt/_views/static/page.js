// Tells the server the viewer's time zone, and keeps the page's live parts up to date.
"use strict";

const LEAST_PAUSE_MS = 2000;
// A page that is slow to make asks less often, so that it takes this share of the server's time.
const SHARE = 50;

function sendZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `pqmqtt_zone=${encodeURIComponent(zone)}`;
  const known = () => document.cookie.split("; ").includes(cookie);
  if (!known()) {
    document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
    if (known() && document.body.dataset.zone !== zone) {
      location.reload();
    }
  }
}

// Only what has changed is replaced, which keeps the focus and any selection elsewhere.
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) {
    return;
  }
  const [old, now] = [[...shown.childNodes], [...fresh.childNodes]];
  if (old.length === now.length && shown.cloneNode().isEqualNode(fresh.cloneNode())) {
    old.forEach((child, at) => update(child, now[at]));
  } else {
    shown.replaceWith(fresh);
  }
}

async function refresh() {
  let pause = LEAST_PAUSE_MS;
  if (!document.hidden) {
    let fresh = null;
    try {
      const url = location.origin + location.pathname + location.search;
      const answer = await fetch(url, { signal: AbortSignal.timeout(20000) });
      if (answer.ok) {
        fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
        const spent = Number(answer.headers.get("Server-Timing").split("dur=")[1]);
        pause = Math.min(Math.max(pause, SHARE * spent), 30000);
      }
    } catch {
      // The notice below says so.
    }
    document.getElementById("lost").hidden = fresh !== null;
    if (fresh) {
      document.title = fresh.title;
      for (const part of document.querySelectorAll("[data-live]")) {
        update(part, fresh.getElementById(part.id));
      }
    }
  }
  setTimeout(refresh, pause);
}

sendZone();
if (document.querySelector("[data-live]")) {
  setTimeout(refresh, LEAST_PAUSE_MS);
}
