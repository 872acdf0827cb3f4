// A sortable table whose rows may open. It builds only the rows that are shown, so its length costs nothing.
//
// A column is {key, label, format} for a number, or {key, label, cell} for text. `isChange` colours a number by
// its sign and sorts it by its size. An unknown number is null.
import {html, replace} from './dom.js';
import {count, trend} from './format.js';

const FIRST_ROWS = 15;
const MORE_ROWS = 100;

function sortValue(row, column) {
  const value = row[column.key];
  if (column.cell) return value;
  return value === null ? -Infinity : column.isChange ? Math.abs(value) : value;
}

export class Table {
  constructor({label, columns, rows, sortKey, details}) {
    Object.assign(this, {columns, rows, details, limit: FIRST_ROWS, accepts: null, opened: new Map()});
    this.headers = columns.map((column) => html('th', {scope: 'col', class: column.cell ? 'text' : 'number'},
        html('button', {type: 'button', title: column.explanation, click: () => this.sortBy(column)}, column.label)));
    this.body = html('tbody', {keydown: (event) => this.onKey(event)});
    this.footer = html('div', {class: 'table-footer'});
    this.element = html('div', {},
        html('div', {class: 'table'},
            html('table', {'aria-label': label}, html('thead', {}, html('tr', {}, this.headers)), this.body)),
        this.footer);
    this.sortBy(columns.find((column) => column.key === sortKey) || columns[0]);
  }

  sortBy(column) {
    this.descending = column === this.column ? !this.descending : !column.cell;
    this.column = column;
    const sign = this.descending ? -1 : 1;
    const keyed = this.rows.map((row) => ({row, value: sortValue(row, column)}));
    keyed.sort((a, b) => a.value === b.value ? 0 : a.value < b.value ? -sign : sign);
    this.sorted = keyed.map(({row}) => row);
    this.largest = column.cell ? 0 : keyed.reduce((most, {value}) => Math.max(most, value), 0);
    this.headers.forEach((header, index) => {
      if (this.columns[index] !== column) header.removeAttribute('aria-sort');
      else header.setAttribute('aria-sort', this.descending ? 'descending' : 'ascending');
    });
    this.draw();
  }

  filter(accepts) {
    this.accepts = accepts;
    this.limit = FIRST_ROWS;
    this.draw();
  }

  // Opens a row and moves to it. One that lies beyond the rows shown is added after them.
  reveal(row) {
    this.revealed = row;
    if (!this.opened.has(row)) this.opened.set(row, this.detailsRow(row));
    this.draw();
    const opener = this.opened.get(row).previousSibling.querySelector('.opener');
    opener.focus({preventScroll: true});
    opener.scrollIntoView({block: 'start'});
  }

  draw() {
    const matching = this.accepts ? this.sorted.filter(this.accepts) : this.sorted;
    const shown = matching.slice(0, this.limit);
    if (this.opened.has(this.revealed) && !shown.includes(this.revealed)) shown.push(this.revealed);
    replace(this.body, shown.map((row) => [this.rowElement(row), this.opened.get(row)]));
    const left = matching.length - shown.length;
    replace(this.footer, shown.length === 0 && 'Nothing matches.', left > 0 && [
      html('button', {type: 'button', click: () => this.showMore()}, `Show ${Math.min(left, MORE_ROWS)} more`),
      `${count(shown.length)} of ${count(matching.length)}`,
    ]);
  }

  showMore() {
    const before = this.limit;
    this.limit += MORE_ROWS;
    this.draw();
    const next = this.body.querySelectorAll('.opener')[before] || this.footer.querySelector('button');
    if (next) next.focus({preventScroll: true});
  }

  cellElement(row, column) {
    if (column.cell) return html('td', {class: 'text'}, column.cell(row));
    const value = row[column.key];
    if (value === null) return html('td', {class: 'number'});
    const isBar = column === this.column && this.largest > 0;
    return html('td', {
      class: `number ${column.isChange || value === 0 ? trend(value) : ''} ${isBar ? 'bar' : ''}`,
      style: isBar && `--share: ${Math.max(0, 100 * sortValue(row, column) / this.largest)}%`,
      title: Number.isInteger(value) && count(value),
    }, column.format(value));
  }

  rowElement(row) {
    const element = html('tr', {}, this.columns.map((column) => this.cellElement(row, column)));
    if (!this.details) return element;
    const first = element.firstChild;
    first.append(html('button', {type: 'button', class: 'opener', 'aria-expanded': `${this.opened.has(row)}`},
        [...first.childNodes]));
    element.classList.add('opens');
    element.addEventListener('click', () => this.toggle(row, element));
    return element;
  }

  detailsRow(row) {
    return html('tr', {class: 'details'}, html('td', {colspan: this.columns.length}, this.details(row)));
  }

  toggle(row, element) {
    if (this.opened.has(row)) {
      this.opened.get(row).remove();
      this.opened.delete(row);
    } else {
      this.opened.set(row, this.detailsRow(row));
      element.after(this.opened.get(row));
    }
    element.querySelector('.opener').setAttribute('aria-expanded', this.opened.has(row));
  }

  onKey(event) {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    const openers = [...this.body.querySelectorAll('.opener')];
    const index = openers.indexOf(event.target);
    if (!step || index < 0 || !openers[index + step]) return;
    openers[index + step].focus();
    event.preventDefault();
  }
}
