// The section on the heap over time. A diff has two charts, on the same scales and in the same colours.
import {addSection, checkbox, html, onWidthChange, replace} from './dom.js';
import {bytes, seconds} from './format.js';
import {siteLink, siteName} from './site_name.js';
import {drawTimeline} from './timeline_chart.js';
import {hideTooltip, showTooltip} from './tooltip.js';

const COLOURS = 8;
const THINNEST_SHARE = 1 / 300;

const swatch = (colour) => html('span', {class: `swatch ${colour}`});

function largestSites(page) {
  const most = new Map();
  for (const {site, bytes: sizes} of page.timelines.flatMap((timeline) => timeline.sites)) {
    most.set(site, Math.max(most.get(site) || 0, ...sizes));
  }
  const thinnest = THINNEST_SHARE * Math.max(...page.timelines.map((timeline) => timeline.peak_bytes));
  return [...most.keys()].filter((site) => most.get(site) >= thinnest)
      .sort((a, b) => most.get(b) - most.get(a)).slice(0, COLOURS)
      .map((index, rank) => ({site: page.tables.sites[index], colour: `colour-${rank}`}));
}

// How often a site rises and falls by its own height.
function restlessness({bytes: sizes}) {
  return sizes.reduce((sum, size, point) => sum + Math.abs(size - (sizes[point - 1] || 0)), 0) / Math.max(...sizes);
}

// Steady sites lie lowest, so that a restless one does not bend their bands.
function layersOf(timeline, leaders) {
  const layers = leaders.flatMap((leader) => timeline.sites.filter(({site}) => site === leader.site.index)
      .map((series) => ({...leader, bytes: series.bytes}))).sort((a, b) => restlessness(a) - restlessness(b));
  const rest = timeline.live_bytes.map((live, point) =>
    Math.max(0, layers.reduce((left, layer) => left - layer.bytes[point], live)));
  return [...layers, {colour: 'colour-rest', bytes: rest}];
}

class Chart {
  constructor(timeline, leaders) {
    Object.assign(this, {timeline, layers: layersOf(timeline, leaders)});
    this.point = this.nearest(timeline.peak_seconds);
    this.plot = html('div', {
      class: 'plot', tabindex: 0, role: 'slider', 'aria-label': `Time. ${timeline.label}`,
      'aria-valuemin': 0, 'aria-valuemax': timeline.seconds.length - 1, 'aria-valuenow': this.point,
      mousemove: (event) => this.moveTo(this.nearest(this.x.invert(event.clientX - this.bounds().left))),
      keydown: (event) => this.onKey(event),
      focus: () => this.moveTo(this.point),
      mouseleave: () => this.leave(),
      blur: () => this.leave(),
    });
    this.element = html('figure', {}, timeline.label && html('figcaption', {}, timeline.label), this.plot);
  }

  bounds() {
    return this.plot.getBoundingClientRect();
  }

  draw(scales) {
    Object.assign(this, drawTimeline(this.timeline, this.layers, {...scales, width: this.plot.clientWidth}));
    replace(this.plot, this.drawing);
  }

  // Of several points in one millisecond, the highest.
  nearest(time) {
    const distances = this.timeline.seconds.map((at) => Math.abs(at - time));
    const least = Math.min(...distances);
    const heights = this.timeline.live_bytes.map((live, point) => distances[point] === least ? live : -1);
    return heights.indexOf(Math.max(...heights));
  }

  moveTo(point) {
    const {timeline} = this;
    this.point = point;
    const at = this.x(timeline.seconds[point]);
    const cursor = this.drawing.querySelector('.cursor');
    cursor.setAttribute('transform', `translate(${at})`);
    cursor.setAttribute('visibility', 'visible');
    const heading = `${bytes(timeline.live_bytes[point])} live at ${seconds(timeline.seconds[point])}`;
    this.plot.setAttribute('aria-valuenow', point);
    this.plot.setAttribute('aria-valuetext', heading);
    const entry = (colour, name, size) => size > 0 &&
        html('div', {class: 'entry'}, swatch(colour), html('span', {}, name), html('b', {}, bytes(size)));
    const highest = timeline.highest_bytes[point];
    showTooltip(this.bounds().left + at, this.bounds().top, html('strong', {}, heading),
        entry('resident', 'Resident size', timeline.resident_bytes[point]),
        highest > timeline.live_bytes[point] && entry('highest', 'Highest since the point before', highest),
        this.layers.map(({colour, site, bytes: sizes}) =>
          entry(colour, site ? siteName(site) : 'Other stacks', sizes[point])).reverse());
  }

  leave() {
    this.drawing.querySelector('.cursor').setAttribute('visibility', 'hidden');
    hideTooltip();
  }

  onKey(event) {
    const last = this.timeline.seconds.length - 1;
    const point = {ArrowLeft: this.point - 1, ArrowRight: this.point + 1, Home: 0, End: last}[event.key];
    if (point === undefined || event.altKey) return;
    event.preventDefault();
    this.moveTo(Math.max(0, Math.min(last, point)));
  }
}

export function showTimeline(page) {
  const {timelines} = page;
  if (timelines.length === 0) return;
  const most = (...keys) => Math.max(...timelines.flatMap((timeline) => keys.flatMap((key) => timeline[key])));
  const leaders = largestSites(page);
  const charts = timelines.map((timeline) => new Chart(timeline, leaders));
  const mostHeap = most('peak_bytes', 'highest_bytes');
  const mostResident = most('resident_bytes');
  let withResident = mostResident > 0;
  const draw = () => charts.forEach((chart) => chart.draw({
    withResident,
    mostBytes: Math.max(mostHeap, withResident ? mostResident : 0),
    mostSeconds: most('seconds', 'peak_seconds'),
  }));
  const toggle = withResident && checkbox('heap-only', 'Heap only', 'Leave out the resident size', (heapOnly) => {
    withResident = !heapOnly;
    draw();
  });
  const section = addSection('timeline', 'Over time', toggle);
  section.append(
      html('div', {class: 'charts'}, charts.map((chart) => chart.element)),
      html('ul', {class: 'legend'},
          leaders.map(({site, colour}) => html('li', {}, swatch(colour), siteLink(site))),
          html('li', {}, swatch('colour-rest'), 'Other stacks'),
          html('li', {}, swatch('highest'), 'Highest between points'),
          withResident && html('li', {}, swatch('resident'), 'Resident size')));
  draw();
  onWidthChange(section, draw);
}
