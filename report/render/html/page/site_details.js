// What a site's row opens into: its other figures, the sizes of its blocks, and its stacks.
import {html, replace} from './dom.js';
import {bytes, count, counted, place, roundBytes, seconds} from './format.js';
import {measuresOf} from './measures.js';

const FIRST_STACKS = 3;
const MORE_STACKS = 20;
const FIRST_FRAMES = 10;

function facts(page, site) {
  const fact = (label, value, format = String) => Boolean(value) &&
      html('div', {}, html('dt', {}, label), html('dd', {}, format(value)));
  const moved = ({key, label, format}) => site[key] !== 0 && !site.is_other &&
      fact(label, `${format(site.before[key])} → ${format(site.before[key] + site[key])}`);
  return html('dl', {class: 'facts'},
      fact('Site', site.site),
      fact('Source', site.file && `${site.file}:${site.line}`),
      fact('Module', site.module),
      fact('Via', site.via),
      fact('Type', site.type),
      page.before ? measuresOf({summary: page.summary}).map(moved) : [
        fact('Live blocks', site.live_allocations, count),
        fact('Their mean age', site.mean_age_seconds, seconds),
        fact('Mean life of the freed', site.mean_lifetime_seconds, seconds),
        fact('Reallocations', site.reallocations, count),
        fact('In the allocator', site.allocator_seconds, seconds),
        fact('Error of the total (95%)', site.total_bytes_error, (error) => `± ${bytes(error)}`),
      ]);
}

function sizeChart(sizes) {
  const most = Math.max(...sizes.map(([, , allocations]) => allocations));
  return html('div', {class: 'sizes', role: 'group', 'aria-label': 'Allocations by size'},
      sizes.map(([smallest, largest, allocations]) => html('div',
          {class: 'bar', style: `--share: ${100 * allocations / most}%`},
          html('span', {}, smallest === largest ? roundBytes(smallest) :
            `${roundBytes(smallest)} to ${roundBytes(largest + 1)}`),
          html('b', {}, count(allocations)))));
}

function frameList(page, stack) {
  const {starts, path, inner} = page.stacks;
  const frames = Array.from(path.subarray(starts[stack], starts[stack + 1]), (frame) => page.frames[frame]).reverse();
  const item = (frame, depth) => html('li', {class: depth < inner[stack] ? 'library' : depth === inner[stack] && 'own'},
      html('code', {}, frame.function), ' ',
      html('span', {class: 'place', title: frame.file}, place(frame), frame.is_inlined && ', inlined'));
  const list = html('ol', {class: 'frames', tabindex: -1});
  const showAll = () => {
    replace(list, frames.map(item));
    list.focus({preventScroll: true});
  };
  const shown = frames.map((frame, depth) => depth >= inner[stack] && depth < inner[stack] + FIRST_FRAMES &&
      item(frame, depth)).filter(Boolean);
  replace(list, shown, shown.length < frames.length &&
      html('li', {}, html('button', {type: 'button', class: 'link', click: showAll}, `All ${frames.length} frames`)));
  return list;
}

function stackItem(page, stack) {
  const figures = measuresOf(page).filter(({key}) => page.stacks[key][stack] !== 0).map(({key, label, format}) =>
    html('span', {}, `${label} `, html('b', {}, format(page.stacks[key][stack]))));
  return html('li', {}, html('p', {}, figures), frameList(page, stack));
}

function stackList(page, site, key) {
  const values = page.stacks[key];
  const {total_bytes: totals} = page.stacks;
  const own = [];
  page.stacks.site.forEach((index, stack) => index === site.index && own.push(stack));
  own.sort((a, b) => Math.abs(values[b]) - Math.abs(values[a]) || Math.abs(totals[b]) - Math.abs(totals[a]));
  const list = html('ul', {class: 'stacks'});
  const more = html('button', {type: 'button', click: () => show(MORE_STACKS)}, 'Show more stacks');
  const show = (added) => {
    const shown = list.children.length;
    list.append(...own.slice(shown, shown + added).map((stack) => stackItem(page, stack)));
    more.hidden = list.children.length === own.length;
  };
  show(FIRST_STACKS);
  const heading = counted(own.length, page.before ? 'changed stack' : 'stack');
  return [html('h3', {}, own.length > 0 ? `${heading}, innermost frame first` : heading), list, more];
}

// The stacks are in the order of the measure with this key.
export function siteDetails(page, site, key) {
  const hasSizes = Boolean(site.sizes) && site.sizes.length > 0;
  return html('div', {class: 'site'},
      html('div', {}, stackList(page, site, key)),
      html('div', {}, html('h3', {}, 'About'), facts(page, site),
          hasSizes && [html('h3', {}, 'Allocations by size'), sizeChart(site.sizes)]));
}
