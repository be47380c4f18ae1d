// Brings a page up to date without moving what somebody is about to touch.
'use strict';

// Rows and buttons have keys, so an element stands for one message or one action for all its life.
const keyOf = (node) => `${node.nodeName} ${node.id ?? ''} ${node.dataset?.key ?? ''} ${node.nodeName === 'BUTTON' ? node.value : ''}`;

// Changes only what differs, which keeps the focus, the scroll position and what has been typed.
function morph(old, fresh, held) {
  if (held.includes(old)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unmatched = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(keyOf(node))?.shift(), node]);
  const staying = [...unmatched.values()].flat().filter((node) => held.some((part) => node.contains(part)) || node.remove());
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    while (staying.includes(next)) next = next.nextSibling;
    if (match) morph(match, node, held);
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
  }
}

let touching = false; // a finger leaves :hover behind

// A part is held while somebody reads it or aims at it.
function inUse(part) {
  const selection = getSelection();
  return part.querySelector(`details[open], :focus-visible${touching ? '' : ', :is(li, tr, a, button):hover'}`) !== null ||
    (!selection.isCollapsed && part.contains(selection.anchorNode));
}

// Returns what must stay at its place on the screen, the most important first.
function anchors(main) {
  const parts = [...main.querySelectorAll('[data-hold], .pager, .tabs, .search')].reverse();
  return [
    ...parts.filter((part) => !touching && part.matches(':hover')),
    ...parts.filter((part) => part.contains(document.activeElement)),
    ...[...main.querySelectorAll('.card')].filter((card) => scrollY > 0 && card.getBoundingClientRect().bottom > 0),
  ];
}

// Scrolls by what has come or gone above an element. Where the page ends, a margin makes up the rest.
function keepAt(element, top) {
  const drift = () => element.getBoundingClientRect().top - top, frame = document.querySelector('.body').style;
  frame.marginTop = '';
  scrollBy(0, drift());
  if (drift() <= -1) frame.marginTop = `${-drift()}px`;
  if (drift() < 1) return;
  frame.minHeight = `${scrollY + innerHeight + drift()}px`;
  scrollBy(0, drift());
}

// When each button came to where it is.
const arrivals = new WeakMap();

// Nobody can have read and aimed at a button that has only just come under their pointer.
const hasJustArrived = (button) => performance.now() - arrivals.get(button) < 500;

// Makes main show what fresh does, apart from the held parts.
function show(main, fresh, held) {
  const tops = new Map([...anchors(main), ...main.querySelectorAll('button')].map((e) => [e, e.getBoundingClientRect().top]));
  const candidates = anchors(main);
  morph(main, fresh, held);
  const anchor = candidates.find((part) => part.isConnected);
  if (anchor) keepAt(anchor, tops.get(anchor));
  else document.querySelector('.body').removeAttribute('style');
  for (const button of main.querySelectorAll('button')) {
    if (!(Math.abs(button.getBoundingClientRect().top - tops.get(button)) < 2)) arrivals.set(button, performance.now());
  }
}

addEventListener('pointerover', (event) => (touching = event.pointerType === 'touch'));
