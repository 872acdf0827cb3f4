// A site in words, and as a link to its row.
import {html} from './dom.js';
import {place, shortName} from './format.js';

export function siteName(site) {
  const fullPlace = site.file ? `${site.file}:${site.line}` : site.module;
  return html('span', {class: 'name', title: `${site.function}\n${fullPlace}`},
      html('code', {}, shortName(site.function)), ' ', html('span', {class: 'place'}, place(site)));
}

export function siteLink(site) {
  return html('button', {
    type: 'button', class: 'link',
    click: () => document.dispatchEvent(new CustomEvent('revealsite', {detail: site})),
  }, siteName(site));
}
