// The one tooltip, kept inside the window.
import {replace} from './dom.js';

const GAP = 14;

export function showTooltip(x, y, ...content) {
  const tooltip = document.getElementById('tooltip');
  replace(tooltip, content);
  tooltip.hidden = false;
  const {clientWidth, clientHeight} = document.documentElement;
  const beside = (at, size, room) => Math.max(0, at + GAP + size > room ? at - GAP - size : at + GAP);
  tooltip.style.transform =
      `translate(${beside(x, tooltip.offsetWidth, clientWidth)}px, ${beside(y, tooltip.offsetHeight, clientHeight)}px)`;
}

export function hideTooltip() {
  document.getElementById('tooltip').hidden = true;
}
