// What to look at first, each with a link to its site if the table lists it.
import {addSection, html} from './dom.js';
import {siteLink, siteName} from './site_name.js';

const MOODS = {Leak: 'more', Growth: 'more', More: 'more', Less: 'less'};

export function showFindings(page) {
  const {findings, sites} = page.tables;
  if (findings.length === 0) return;
  const where = (finding) => {
    const listed = finding.site && sites.find((site) => site.site === finding.site);
    return listed ? siteLink(listed) : finding.site ? siteName(finding) : html('span', {}, 'The process');
  };
  addSection('findings', 'Findings').append(html('ul', {}, findings.map((finding) =>
    html('li', {}, html('span', {class: `tag ${MOODS[finding.tag] || ''}`}, finding.tag), where(finding),
        html('span', {}, finding.text)))));
}
