// The top of the page: what was profiled, the main figures, and what they lack.
import {html} from './dom.js';
import {bytes, count, counted, percent, seconds, signed, trend} from './format.js';

function figuresOf({summary, kind}) {
  return [
    {
      key: 'peak_bytes', format: bytes, label: kind === 'heap' ? 'Peak heap' : `Peak, ${kind}`,
      note: summary.processes > 1 ? 'of the largest process' : `at ${seconds(summary.peak_seconds)}`,
    },
    {
      key: 'live_bytes', format: bytes, label: summary.ending === 'running' ? 'Live now' : 'Live at the end',
      note: `in ${counted(summary.live_allocations, 'block')}`,
    },
    {key: 'leaked_bytes', format: bytes, label: 'Leaked', note: `in ${counted(summary.leaked_allocations, 'block')}`},
    {
      key: 'total_bytes', format: bytes, label: 'Allocated in all',
      note: summary.allocations > 0 && `${bytes(summary.total_bytes / summary.allocations)} on average`,
    },
    {
      key: 'allocations', format: count, label: 'Allocations',
      note: `${percent(summary.temporary_allocations, summary.allocations)} temporary`,
    },
  ];
}

function card(label, value, note, mood = '') {
  return html('div', {class: 'figure'},
      html('dt', {}, label), html('dd', {class: `value ${mood}`}, value), html('dd', {class: 'note'}, note));
}

function figureCard({key, format, label, note}, {summary, before}) {
  if (summary[key] === null) return null;
  if (!before) return card(label, `${summary.is_estimate ? '≈ ' : ''}${format(summary[key])}`, note);
  const change = summary[key] - before[key];
  return card(label, `${summary.is_estimate || before.is_estimate ? '≈ ' : ''}${signed(format)(change)}`,
      `${format(before[key])} → ${format(summary[key])}`, trend(change));
}

export function showHeadline(page) {
  document.title = `${page.title} – heapmon`;
  document.querySelector('main').append(html('div', {id: 'headline'},
      html('h1', {}, page.heading || page.title),
      html('p', {class: 'lead'}, page.lead),
      page.command && html('p', {class: 'command', title: page.command}, page.command),
      html('dl', {class: 'figures'}, figuresOf(page).map((figure) => figureCard(figure, page))),
      page.caveats.length > 0 &&
          html('ul', {id: 'caveats', 'aria-label': 'Caveats'}, page.caveats.map((text) => html('li', {}, text)))));
}
