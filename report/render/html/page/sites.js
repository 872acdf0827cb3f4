// The table of sites.
import {addSection, html, searchBox} from './dom.js';
import {rate} from './format.js';
import {firstMeasure, measuresOf} from './measures.js';
import {siteDetails} from './site_details.js';
import {siteName} from './site_name.js';
import {Table} from './table.js';

const GROWTH = {
  key: 'growth_bytes_per_second', label: 'Growth', format: (value) => value ? rate(value) : '',
  explanation: 'Sustained growth of the live bytes, up to the end',
};

export function showSites(page) {
  const {sites} = page.tables;
  const has = (key) => sites.some((site) => site[key]);
  const measures = measuresOf(page);
  const first = firstMeasure(page).key;
  const where = (site) => [
    siteName(site),
    site.change && html('span', {class: 'tag'}, site.change),
    site.hint && html('span', {class: 'hint'}, site.hint),
  ];
  const table = new Table({
    label: 'Sites', rows: sites, sortKey: page.sort === GROWTH.key && has(GROWTH.key) ? GROWTH.key : first,
    columns: [
      {key: 'function', label: 'Site', cell: where},
      has('type') && {key: 'type', label: 'Type', cell: ({type}) => html('code', {class: 'type', title: type}, type)},
      ...measures,
      has(GROWTH.key) && GROWTH,
    ].filter(Boolean),
    details: (site) => siteDetails(page, site, measures.includes(table.column) ? table.column.key : first),
  });
  const matches = (accepts) => (site) =>
    [site.function, `${site.file}:${site.line}`, site.module, site.type, site.site].some(accepts);
  addSection('sites', 'Sites',
      searchBox('site-search', 'Filter sites', (accepts) => table.filter(accepts && matches(accepts))),
  ).append(table.element);
  document.addEventListener('revealsite', (event) => table.reveal(event.detail));
}
