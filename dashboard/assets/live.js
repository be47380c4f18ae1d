// Keeps a page up to date, sends its forms in place, and adds the theme switch and the keys.
// Every page works without it.
'use strict';

const root = document.documentElement;
const byId = (id) => document.getElementById(id);

// Storage may be forbidden, and the theme then lasts for one page.
function storedTheme(next) {
  try {
    if (next) localStorage.setItem('rgen-theme', next);
    return localStorage.getItem('rgen-theme');
  } catch {
    return next;
  }
}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = storedTheme(dark ? 'light' : 'dark');
}

// Returns a page of the dashboard, or else why there is none.
async function load(address, options) {
  // A name and password in the page's address would make fetch refuse a relative one.
  const url = location.origin + location.pathname + new URL(address, location.href).search;
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(options ? 40000 : 15000), ...options });
    const text = await response.text(), page = new DOMParser().parseFromString(text, 'text/html');
    return page.getElementById('main') ? { page } : { refusal: text.slice(0, 200) };
  } catch {
    return {};
  }
}

let requests = 0; // a refresh gives way to any request that was made after it
let acting = false;
let shownAt = Date.now();

// Shows a page. A refresh leaves the parts that are in use as they are, and says how old they are.
function present(page, refreshing) {
  byId('offline').hidden = Boolean(page);
  if (page) {
    const held = [...document.querySelectorAll('#main [data-hold]')].filter((part) => refreshing && inUse(part));
    for (const part of held) {
      part.dataset.since ??= shownAt;
      part.dataset.held = `Held while in use · ${Math.round((Date.now() - part.dataset.since) / 1000)} s old`;
    }
    show(byId('main'), page.getElementById('main'), held);
    shownAt = Date.now();
    if (byId('outcome')?.dataset.while && !document.querySelector(byId('outcome').dataset.while)) byId('outcome').remove();
  }
  showState();
}

function showState() {
  const live = byId('live'), down = !byId('offline').hidden || document.querySelector('#main [role=alert]') !== null;
  const state = live.ariaPressed !== 'true' ? 'Frozen' : down ? 'Offline' : document.querySelector('[data-held], dialog') ? 'Held' : 'Live';
  live.dataset.state = live.lastElementChild.textContent = state;
  // The page may have chosen a tab, and must keep to it. Reloading must not repeat a change either.
  history.replaceState(null, '', byId('main').dataset.address ? byId('main').dataset.address + location.hash : location.href);
}

async function keepUpToDate() {
  const pause = Number(document.body.dataset.refresh);
  // A hidden tab asks rarely, but often enough for the charts to have no gap.
  for (let skipped = 0; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (byId('live').ariaPressed !== 'true' || acting || document.querySelector('dialog') || (document.hidden && ++skipped % 5 !== 0)) continue;
    const request = ++requests, { page } = await load(location.href);
    if (request === requests && byId('live').ariaPressed === 'true') present(page, true);
  }
}

// Runs what the user has asked for. If that takes the focused element away, the focus stays near it.
async function act(work) {
  const part = document.activeElement.closest('[data-hold]'), row = document.activeElement.closest('li, tr');
  const place = row ? [...row.parentNode.children].indexOf(row) : 0;
  requests++;
  acting = true;
  await work().finally(() => (acting = false));
  if (document.activeElement !== document.body || !part?.isConnected) return;
  const rows = part.querySelectorAll('li, tbody tr');
  const near = row ? rows[Math.min(place, rows.length - 1)]?.querySelector('a') : [...part.querySelectorAll('a[href], button')].pop();
  if (!near) part.tabIndex = -1;
  (near ?? part).focus({ preventScroll: true });
}

// Resolves to the form that says yes, or to nothing.
function ask(dialog) {
  document.body.append(dialog);
  dialog.removeAttribute('open');
  dialog.showModal();
  showState();
  return new Promise((resolve) => {
    const answer = (form) => (event) => {
      event.preventDefault();
      dialog.close();
      dialog.remove();
      resolve(form);
    };
    dialog.addEventListener('cancel', answer(null));
    dialog.addEventListener('close', answer(null));
    dialog.querySelector('a').addEventListener('click', answer(null));
    dialog.addEventListener('submit', answer(dialog.querySelector('form')));
  });
}

async function change(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const { page, refusal } = await load(form.getAttribute('action'), { method: 'POST', body });
  if (page?.querySelector('dialog')) return confirmThenChange(page.querySelector('dialog'));
  byId('outcome')?.remove();
  const outcome = page ? page.getElementById('outcome') : byId('unanswered').content.firstElementChild.cloneNode(true);
  if (refusal) outcome.firstElementChild.textContent = refusal;
  if (page) present(page, false);
  byId('outcomes').append(outcome);
}

async function confirmThenChange(dialog) {
  const yes = await ask(dialog);
  if (yes) await change(yes, yes.querySelector('button'));
  showState();
}

function onSubmit(event) {
  if (event.target.method !== 'post' || event.defaultPrevented) return;
  event.preventDefault();
  if (!acting) act(() => change(event.target, event.submitter));
}

async function go(address) {
  const { page } = await load(address);
  if (page && address !== location.href) history.pushState(null, '', address);
  present(page, false);
}

function onClick(event) {
  const button = event.target.closest('form[method=post] button'), link = event.target.closest('a[href]');
  if (button && (event.detail > 1 || (event.detail === 1 && hasJustArrived(button)))) {
    event.preventDefault();
    button.animate({ opacity: [0.3, 1] }, 400);
  } else if (link?.matches('.dismiss')) {
    event.preventDefault();
    byId('outcome').remove();
  } else if (link?.closest('.pager, .tabs') && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    if (!acting) act(() => go(link.href));
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input') || document.querySelector('dialog')) return;
  const section = document.querySelectorAll('.side nav a')[Number(event.key) - 1];
  const search = document.querySelector('input[type=search]');
  if (event.key === '/' && search) {
    event.preventDefault();
    search.focus();
  } else if (event.key === 't') {
    switchTheme();
  } else if (event.key === 'p') {
    byId('live').click();
  } else if (section) {
    section.click();
  }
}

if (storedTheme()) root.dataset.theme = storedTheme();

addEventListener('DOMContentLoaded', () => {
  const live = byId('live'), theme = byId('theme');
  live.hidden = theme.hidden = false;
  theme.addEventListener('click', switchTheme);
  live.addEventListener('click', () => {
    live.ariaPressed = String(live.ariaPressed !== 'true');
    showState();
  });
  addEventListener('click', onClick);
  addEventListener('submit', onSubmit);
  addEventListener('keydown', onKey);
  addEventListener('popstate', () => act(() => go(location.href)));
  showState();
  keepUpToDate();
});
