// Draws a flame graph's rows, and turns the pointer and the keys into moves among its boxes.
//
// The canvas is only as tall as its scrolling frame, so a deep stack needs no large bitmap.
import {html, onWidthChange} from './dom.js';
import {abbreviate} from './format.js';
import {hideTooltip, showTooltip} from './tooltip.js';

const ROW = 20;
const MOST_ROWS = 24;
const NARROWEST = 1;
const PADDING = 5;
const OUTER_SCOPE = /^.*?::|^.+(?=\+0x[0-9a-f]+$)/;

export class FlameCanvas {
  // `look(box)` gives {label, fill, ink}; `describe(box)` gives elements; `onMove()` follows a zoom or a selection.
  constructor({look, describe, onMove}) {
    Object.assign(this, {look, describe, onMove, rows: []});
    this.canvas = html('canvas', {
      click: (event) => this.zoom(this.boxAt(event)),
      mousemove: (event) => this.hover(event),
      mouseleave: hideTooltip,
    });
    this.extent = html('div', {}, this.canvas);
    this.element = html('div', {
      id: 'flame-graph', tabindex: 0, role: 'application', 'aria-label': 'Flame graph',
      'aria-describedby': 'flame-keys',
      keydown: (event) => this.onKey(event),
      scroll: () => this.paint(),
      focus: () => this.paint(),
      blur: () => this.paint(),
    }, this.extent);
    onWidthChange(this.element, () => this.layOut());
    document.addEventListener('themechange', () => this.paint());
  }

  show(tree, keepZoom) {
    const zoomed = keepZoom ? tree.find(this.zoomed) : tree.root;
    this.tree = tree;
    this.zoom(zoomed);
  }

  zoom(box) {
    if (!box) return;
    this.zoomed = this.selected = box;
    hideTooltip();
    this.layOut();
    const top = box.depth * ROW - this.element.scrollTop;
    if (top < 0 || top > MOST_ROWS * ROW / 2) this.element.scrollTop = (box.depth - 2) * ROW;
    this.onMove();
  }

  select(box) {
    if (!box) return;
    // A box too narrow to be drawn is brought into view by zooming.
    if (!this.placeOf(box)) return this.zoom(box);
    this.selected = box;
    const {scrollTop, clientHeight} = this.element;
    this.element.scrollTop = Math.min(box.depth * ROW, Math.max(scrollTop, (box.depth + 1) * ROW - clientHeight));
    this.paint();
    this.onMove();
  }

  layOut() {
    this.rows = this.tree.layOut(this.zoomed, this.element.clientWidth, NARROWEST);
    this.extent.style.height = `${this.rows.length * ROW}px`;
    this.canvas.style.height = this.element.style.height = `${Math.min(this.rows.length, MOST_ROWS) * ROW}px`;
    this.paint();
  }

  paint() {
    const {clientWidth, clientHeight, scrollTop} = this.element;
    this.canvas.width = Math.round(clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(clientHeight * devicePixelRatio);
    const context = this.canvas.getContext('2d');
    const style = getComputedStyle(this.element);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -scrollTop);
    context.font = `12px ${style.fontFamily}`;
    context.textBaseline = 'middle';
    const first = Math.floor(scrollTop / ROW);
    for (const row of this.rows.slice(first, first + MOST_ROWS + 1)) {
      for (const placed of row) this.paintBox(context, placed);
    }
    const placed = document.activeElement === this.element && this.placeOf(this.selected);
    if (!placed) return;
    context.strokeStyle = style.color;
    context.lineWidth = 2;
    context.strokeRect(placed.x + 1, placed.box.depth * ROW + 1, Math.max(1, placed.width - 3), ROW - 3);
  }

  paintBox(context, {box, x, width}) {
    const {label, fill, ink} = this.look(box);
    context.globalAlpha = box.depth < this.zoomed.depth ? 0.6 : 1;
    context.fillStyle = fill;
    context.fillRect(x, box.depth * ROW, width > 3 ? width - 1 : width * 0.75, ROW - 1);
    context.globalAlpha = 1;
    if (width < 32) return;
    context.fillStyle = ink;
    context.fillText(fit(context, label, width - 2 * PADDING), x + PADDING, (box.depth + 0.5) * ROW);
  }

  placeOf(box) {
    return (this.rows[box.depth] || []).find((placed) => placed.box === box);
  }

  boxAt({offsetX, offsetY}) {
    const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW)] || [];
    const placed = row.find(({x, width}) => offsetX >= x && offsetX < x + width);
    return placed && placed.box;
  }

  hover(event) {
    const box = this.boxAt(event);
    this.canvas.style.cursor = box ? 'pointer' : '';
    if (box) showTooltip(event.clientX, event.clientY, this.describe(box));
    else hideTooltip();
  }

  neighbour(step) {
    const row = this.rows[this.selected.depth] || [];
    const placed = row[row.findIndex(({box}) => box === this.selected) + step];
    return placed && placed.box;
  }

  onKey(event) {
    const action = {
      ArrowDown: () => this.select(this.deeper()),
      ArrowUp: () => this.select(this.selected.parent),
      ArrowLeft: () => this.select(this.neighbour(-1)),
      ArrowRight: () => this.select(this.neighbour(1)),
      Enter: () => this.zoom(this.selected),
      Backspace: () => this.zoom(this.zoomed.parent),
      Escape: () => this.zoom(this.tree.root),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  deeper() {
    const {selected} = this;
    return selected.depth < this.zoomed.depth ? this.rows[selected.depth + 1][0].box : this.tree.children(selected)[0];
  }
}

// Gives up the arguments first, then the outer scopes or the module, and only then the end of the name.
function fit(context, label, room) {
  if (context.measureText(label).width <= room) return label;
  let text = abbreviate(label);
  let width = context.measureText(text).width;
  while (width > room && OUTER_SCOPE.test(text)) {
    text = text.replace(OUTER_SCOPE, '');
    width = context.measureText(text).width;
  }
  while (width > room && text.length > 2) {
    text = `${text.slice(0, Math.min(text.length - 2, Math.floor(text.length * room / width) - 1))}…`;
    width = context.measureText(text).width;
  }
  return text;
}
