// The table of sites.
import {addSection, html, searchBox} from './dom.js';
import {rate, shortName} from './format.js';
import {firstMeasure, measuresOf} from './measures.js';
import {siteDetails} from './site_details.js';
import {siteName} from './site_name.js';
import {Table} from './table.js';

// A program without debug information has types only for libc's few buffers, which are not worth a column.
const LEAST_TYPED_SHARE = 0.002;

const GROWTH = {
  key: 'growth_bytes_per_second', label: 'Growth', format: (value) => value ? rate(value) : '',
  explanation: 'Sustained growth of the live bytes, up to the end',
};

// Code that is compiled into several programs or libraries is a site in each.
function sitesThatReadAlike(sites) {
  const byText = new Map();
  for (const site of sites) {
    const text = `${site.function}\n${site.file}\n${site.line}`;
    if (!byText.has(text)) byText.set(text, []);
    byText.get(text).push(site);
  }
  return new Set([...byText.values()].filter((alike) => alike.length > 1 && alike[0].file).flat());
}

export function showSites(page) {
  const {sites} = page.tables;
  const has = (key) => sites.some((site) => site[key]);
  const weight = (rows) => rows.reduce((sum, site) => sum + Math.abs(site.total_bytes), 0);
  const isTyped = weight(sites.filter((site) => site.type)) > LEAST_TYPED_SHARE * weight(sites);
  const measures = measuresOf(page);
  const first = firstMeasure(page).key;
  const alike = sitesThatReadAlike(sites);
  const where = (site) => [
    siteName(site),
    alike.has(site) && html('span', {class: 'tag'}, site.module),
    site.change && html('span', {class: 'tag'}, site.change),
    site.via && html('span', {class: 'place', title: site.via}, 'via ', html('code', {}, shortName(site.via))),
    site.hint && html('span', {class: 'hint'}, site.hint),
  ];
  const table = new Table({
    label: 'Sites', rows: sites, sortKey: page.sort === GROWTH.key && has(GROWTH.key) ? GROWTH.key : first,
    columns: [
      {key: 'function', label: 'Site', cell: where},
      isTyped && {key: 'type', label: 'Type', cell: ({type}) => html('code', {class: 'type', title: type}, type)},
      ...measures,
      has(GROWTH.key) && GROWTH,
    ].filter(Boolean),
    details: (site) => siteDetails(page, site, measures.includes(table.column) ? table.column.key : first),
  });
  const matches = (accepts) => (site) =>
    [site.function, `${site.file}:${site.line}`, site.module, site.via, site.type, site.site].some(accepts);
  addSection('sites', 'Sites',
      searchBox('site-search', 'Filter sites', (accepts) => table.filter(accepts && matches(accepts))),
  ).append(table.element);
  document.addEventListener('revealsite', (event) => table.reveal(event.detail));
}
