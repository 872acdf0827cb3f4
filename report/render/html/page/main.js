/*! Includes modules of D3, copyright Mike Bostock, under the BSD 3-Clause and ISC licences. */
import {readPage} from './data.js';
import {showFindings} from './findings.js';
import {showFlame} from './flame.js';
import {showGroups} from './groups.js';
import {showHeadline} from './headline.js';
import {showSites} from './sites.js';
import {startTheme} from './theme.js';
import {showTimeline} from './timeline.js';
import {hideTooltip} from './tooltip.js';

startTheme();
const page = readPage();
for (const show of [showHeadline, showFindings, showTimeline, showFlame, showSites, showGroups]) show(page);
document.addEventListener('wheel', hideTooltip, {passive: true});
