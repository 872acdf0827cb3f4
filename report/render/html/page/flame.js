// The flame graph's section: its switches, its search, and the line that tells what is selected.
import {nameFrames} from './data.js';
import {addSection, checkbox, choice, html, replace, searchBox} from './dom.js';
import {FlameCanvas} from './flame_canvas.js';
import * as colours from './flame_colours.js';
import {FlameTree} from './flame_tree.js';
import {counted, percent} from './format.js';
import {firstMeasure, measuresOf} from './measures.js';

const DIRECTIONS = [{key: 'top-down', label: 'Top down'}, {key: 'bottom-up', label: 'Bottom up'}];
const KEYS = 'Arrows move · click or Enter zooms in · Backspace zooms out · Esc resets · / searches';

class Flame {
  constructor(page) {
    Object.assign(this, {page, measure: firstMeasure(page), direction: DIRECTIONS[0], names: nameFrames(page.frames)});
    this.graph = new FlameCanvas({
      look: (box) => this.look(box),
      describe: (box) => this.describe(box),
      onMove: () => this.showSelection(),
    });
    this.selection = html('div', {id: 'flame-selection', 'aria-live': 'polite'});
    this.matches = html('span', {id: 'flame-matches', 'aria-live': 'polite'});
    this.reset = html('button', {type: 'button', id: 'flame-reset', click: () => {
      this.graph.zoom(this.graph.tree.root);
      this.graph.element.focus();
    }}, 'Reset zoom');
    addSection('flame', 'Flame graph',
        choice('Measure', measuresOf(page), this.measure, (measure) => this.update({measure}, true)),
        choice('Direction', DIRECTIONS, this.direction, (direction) => this.update({direction}, false)),
    ).append(this.tools(), this.graph.element, this.selection,
        html('p', {class: 'note'}, html('span', {}, this.colourKey()), html('span', {id: 'flame-keys'}, KEYS)));
    this.update({}, false);
  }

  tools() {
    const byLine = (on) => this.update({names: nameFrames(this.page.frames, on)}, false);
    return html('div', {class: 'tools'},
        searchBox('flame-search', 'Search functions and files', (accepts) => this.search(accepts)),
        checkbox('flame-only', 'Only matches', 'Leave out the stacks that the search does not find',
            (onlyMatches) => this.update({onlyMatches}, true)),
        checkbox('flame-library', 'Library frames', 'Also show what starts each thread, and what each site calls',
            (withLibrary) => this.update({withLibrary}, false)),
        !this.page.before && checkbox('flame-lines', 'Lines', 'A box for each line, not for each function', byLine),
        this.matches, this.reset);
  }

  colourKey() {
    return this.page.before ? 'Width: how much changed · red: more · blue: less' : 'Orange: program · blue: libraries';
  }

  mark() {
    const {accepts} = this;
    this.marks = accepts && Uint8Array.from(this.names.list, ({label, where}) => accepts(label) || accepts(where));
  }

  update(changes, keepZoom) {
    Object.assign(this, changes);
    this.mark();
    const {stacks} = this.page;
    const options = {
      stacks, names: this.names, values: stacks[this.measure.key], withLibrary: this.withLibrary,
      bottomUp: this.direction === DIRECTIONS[1],
    };
    this.whole = new FlameTree(options);
    const isFiltered = this.onlyMatches && this.marks;
    const accepts = (stack) => this.whole.holds(stack, this.marks);
    this.graph.show(isFiltered ? new FlameTree({...options, accepts}) : this.whole, keepZoom);
    this.showMatches();
  }

  search(accepts) {
    if (this.onlyMatches) return this.update({accepts}, true);
    this.accepts = accepts;
    this.mark();
    this.graph.paint();
    this.showMatches();
  }

  amount(value) {
    const text = this.measure.format(value);
    return this.page.before ? text : `${text} (${percent(value, this.whole.root.value)})`;
  }

  showMatches() {
    replace(this.matches, this.marks && `Found: ${this.amount(this.whole.valueHolding(this.marks))}`);
  }

  labelOf(box) {
    if (box.parent) return this.names.list[box.name].label;
    if (box.weight === 0) return this.page.before ? 'No change' : 'Nothing';
    return this.graph.tree === this.whole ? 'All stacks' : 'Matching stacks';
  }

  look(box) {
    const label = this.labelOf(box);
    if (!box.parent) return {label: `${label}: ${this.measure.format(box.value)}`, ...colours.neutral()};
    if (this.marks) return {label, ...(this.marks[box.name] ? colours.found() : colours.neutral())};
    return {label, ...(this.page.before ? colours.ofChange(box) : colours.ofFrame(this.names.list[box.name].frame))};
  }

  describe(box) {
    return [
      html('code', {}, this.labelOf(box)),
      html('div', {}, html('b', {}, this.amount(box.value)), ` in ${counted(box.end - box.start, 'stack')} `,
          box.parent && html('span', {class: 'place'}, this.names.list[box.name].where)),
    ];
  }

  showSelection() {
    replace(this.selection, this.describe(this.graph.selected));
    this.reset.disabled = !this.graph.zoomed.parent;
  }
}

export function showFlame(page) {
  new Flame(page);
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target.type === 'search') return;
    event.preventDefault();
    document.getElementById('flame-search').focus();
  });
}
