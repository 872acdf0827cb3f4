// The plain tables: types, processes, threads and scopes, and the parts of the resident size.
import {addSection, html} from './dom.js';
import {bytes, count, seconds} from './format.js';
import {firstMeasure, measuresOf} from './measures.js';
import {siteName} from './site_name.js';
import {Table} from './table.js';

const text = (key, label) => ({key, label, cell: (row) => html('span', {class: 'name', title: row[key]}, row[key])});

function typeName({name, language}) {
  return html('span', {class: 'name', title: name},
      html('code', {}, name || '(unknown)'), ' ', html('span', {class: 'place'}, language));
}

function showTable(page, id, title, columns, sortKey = firstMeasure(page).key) {
  const rows = page.tables[id];
  if (rows && rows.length > 0) addSection(id, title).append(new Table({label: title, columns, rows, sortKey}).element);
}

export function showGroups(page) {
  const measures = measuresOf(page);
  showTable(page, 'types', 'Types', [{key: 'name', label: 'Type', cell: typeName}, ...measures]);
  showTable(page, 'processes', 'Processes', [
    text('name', 'Process'), text('host', 'Host'), text('outcome', 'Ending'),
    {key: 'peak_bytes', label: 'Own peak', format: bytes, explanation: 'Peaks at different moments do not add up'},
    ...measures.filter(({key}) => key !== 'bytes_at_peak'),
  ], 'peak_bytes');
  showTable(page, 'threads', 'Threads', [
    text('name', 'Name'),
    {key: 'function', label: 'Created by', cell: (row) => row.function && siteName(row)},
    {key: 'threads', label: 'Threads', format: (threads) => threads ? count(threads) : ''},
    ...measures,
  ]);
  showTable(page, 'scopes', 'Scopes', [
    text('name', 'Scope'),
    {key: 'calls', label: 'Calls', format: count},
    {key: 'seconds', label: 'Time', format: seconds},
    ...measures,
  ], 'seconds');
  showTable(page, 'resident', 'Resident size', [text('name', 'Part'), {key: 'bytes', label: 'Size', format: bytes}],
      'bytes');
}
